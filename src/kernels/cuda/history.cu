// The GPU's kernels for kernels/history.hpp. Their temporaries have a row for each place of the
// index, and the threads of places outside the history stay idle.
#include "kernels/cuda/loops.cuh"

namespace rondo::cuda {
namespace {

using kernels::kAttentionUnits;

/// The forward pass for each key.
struct Scores {
  static constexpr std::size_t kNoExample = ~std::size_t{0};

  /// Returns value j of an example's s.
  RONDO_DEVICE float sum(const History& history, std::size_t example, std::size_t j) const {
    const Range places = history.bags.of(example, history.bag);
    float total = 0;
    for (std::size_t place = places.begin; place < places.end; ++place)
      total += scores[place] * history.embedding_at(place)[j];
    return total;
  }

  std::span<std::size_t> examples;  ///< The example in whose history each place lies, if any.
  MatrixView<float> hidden;
  std::span<float> scores;
};

/// Returns the input of the hidden layer that a row of the parameters multiplies.
RONDO_DEVICE float input_of(const History& history, std::size_t row, const float* query,
                            const float* key) {
  if (row == history.bias_row()) return 1;
  const std::size_t j = row % history.table.columns;
  if (row == History::query_row(j)) return query[j];
  return row == history.key_row(j) ? key[j] : query[j] * key[j];
}

/// Returns value j of the gradient of an example's s.
RONDO_DEVICE float sum_gradient(const History& history, const Tensor& output_gradient,
                                std::size_t example, std::size_t j) {
  const float query = history.embedding_at(history.query_place(example))[j];
  return load(output_gradient, example, j) +
         load(output_gradient, example, history.table.columns + j) * query;
}

Scores score_keys(const History& history, Scratch& scratch) {
  const std::size_t places = history.bags.index.size();
  const Scores all{scratch.take<std::size_t>(places), scratch.take<float>(places, kAttentionUnits),
                   scratch.take<float>(places)};
  launch(places, [=] RONDO_DEVICE(std::size_t place) {
    const std::size_t begun = count_below(history.bags.offsets, place + 1);
    const bool is_key = begun > 0 && (begun - 1) % history.bags.fields == history.bag;
    all.examples[place] = is_key ? (begun - 1) / history.bags.fields : Scores::kNoExample;
  });
  for_each_element(places, kAttentionUnits, [=] RONDO_DEVICE(std::size_t place, std::size_t unit) {
    if (all.examples[place] == Scores::kNoExample) return;
    const float* const query = history.embedding_at(history.query_place(all.examples[place]));
    const float* const key = history.embedding_at(place);
    float sum = 0;
    for (std::size_t row = 0; row <= history.bias_row(); ++row)
      sum += input_of(history, row, query, key) * history.row(row)[unit];
    all.hidden(place, unit) = rectify(sum);
  });
  launch(places, [=] RONDO_DEVICE(std::size_t place) {
    if (all.examples[place] == Scores::kNoExample) return;
    float score = history.parameters[history.output_bias()];
    for (std::size_t unit = 0; unit < kAttentionUnits; ++unit)
      score += all.hidden(place, unit) * history.row(history.output_row())[unit];
    all.scores[place] = score;
  });
  return all;
}

/// Returns the gradient of one of the hidden layer's inputs, divided by that of the key's score.
RONDO_DEVICE float slope_of(const History& history, const float* hidden, std::size_t row) {
  float slope = 0;
  for (std::size_t unit = 0; unit < kAttentionUnits; ++unit) {
    if (hidden[unit] > 0) slope += history.row(history.output_row())[unit] * history.row(row)[unit];
  }
  return slope;
}

}  // namespace

void attend_to_history(const History& history, const Tensor& output) {
  Scratch scratch;
  const Scores all = score_keys(history, scratch);
  const std::size_t width = history.table.columns;
  for_each_element(output.rows, width, [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
    const float sum = all.sum(history, i, j);
    store(output, i, j, sum);
    store(output, i, width + j, sum * history.embedding_at(history.query_place(i))[j]);
  });
}

void attend_to_history_backward(const History& history, const Tensor& output_gradient,
                                MatrixView<float> id_gradients,
                                std::span<float> parameter_gradients) {
  Scratch scratch;
  const Scores all = score_keys(history, scratch);
  const std::size_t places = all.examples.size();
  const std::size_t width = history.table.columns;
  const std::span<float> score_gradients = scratch.take<float>(places);
  launch(places, [=] RONDO_DEVICE(std::size_t place) {
    const std::size_t i = all.examples[place];
    float sum = 0;
    for (std::size_t j = 0; j < width && i != Scores::kNoExample; ++j)
      sum += sum_gradient(history, output_gradient, i, j) * history.embedding_at(place)[j];
    score_gradients[place] = sum;
  });

  // This holds what each key adds to the gradient of its q.
  const MatrixView<float> query_parts = scratch.take<float>(places, width);
  for_each_element(places, width, [=] RONDO_DEVICE(std::size_t place, std::size_t j) {
    const std::size_t i = all.examples[place];
    if (i == Scores::kNoExample) return;
    const float* const hidden = all.hidden.row(place);
    const float product_slope = slope_of(history, hidden, history.product_row(j));
    const float key_slope = slope_of(history, hidden, history.key_row(j)) +
                            product_slope * history.embedding_at(history.query_place(i))[j];
    id_gradients(place, j) += all.scores[place] * sum_gradient(history, output_gradient, i, j) +
                              score_gradients[place] * key_slope;
    query_parts(place, j) =
        score_gradients[place] * (slope_of(history, hidden, History::query_row(j)) +
                                  product_slope * history.embedding_at(place)[j]);
  });
  for_each_element(output_gradient.rows, width, [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
    float sum = load(output_gradient, i, width + j) * all.sum(history, i, j);
    const Range keys = history.bags.of(i, history.bag);
    for (std::size_t place = keys.begin; place < keys.end; ++place) sum += query_parts(place, j);
    id_gradients(history.query_place(i), j) += sum;
  });

  sum_each_column<float>(
      output_gradient.rows, parameter_gradients.size(),
      [=] RONDO_DEVICE(std::size_t i, std::size_t parameter) {
        const std::size_t row = parameter / kAttentionUnits;
        const std::size_t unit = parameter % kAttentionUnits;
        const float* const query = history.embedding_at(history.query_place(i));
        const Range keys = history.bags.of(i, history.bag);
        float sum = 0;
        for (std::size_t place = keys.begin; place < keys.end; ++place) {
          const float hidden = all.hidden(place, unit);
          float slope = row == history.output_row() ? hidden : 1;
          if (row < history.output_row()) {
            slope = hidden > 0 ? history.row(history.output_row())[unit] : 0;
            slope *= input_of(history, row, query, history.embedding_at(place));
          }
          sum += score_gradients[place] * slope;
        }
        return sum;
      },
      [=] RONDO_DEVICE(std::size_t parameter, float sum) { parameter_gradients[parameter] = sum; });
}

}  // namespace rondo::cuda
