// All keys of an example share its q, so q is folded into the weights first. A key then costs one
// product with a [w × units] matrix. The backward pass computes the hidden layer again, which is
// cheaper than storing it.
#include "kernels/history.hpp"

#include <cstring>

#include "core/vectorize.hpp"
#include "kernels/cpu/loops.hpp"

namespace rondo::kernels {
namespace {

/// Holds one value for each hidden unit. The compiler divides it among the processor's vectors.
struct Units {
  using Lanes [[gnu::vector_size(64)]] = float;
  using Quarter [[gnu::vector_size(16)]] = float;
  static_assert(2 * sizeof(Lanes) == kAttentionUnits * sizeof(float));

  [[gnu::always_inline]] static Units at(const float* values) {
    Units units;
    std::memcpy(&units, values, sizeof units);
    return units;
  }
  [[gnu::always_inline]] void store(float* values) const {
    std::memcpy(values, this, sizeof *this);
  }

  /// Returns this + factor · other.
  [[gnu::always_inline]] Units plus(float factor, const Units& other) const {
    return {low + factor * other.low, high + factor * other.high};
  }
  /// Returns this where `test` is positive, and zero elsewhere.
  [[gnu::always_inline]] Units where_positive(const Units& test) const {
    return {test.low > 0 ? low : Lanes{}, test.high > 0 ? high : Lanes{}};
  }
  [[gnu::always_inline]] float dot(const Units& other) const {
    const Lanes products = low * other.low + high * other.high;
    std::array<float, 16> lanes;
    std::memcpy(lanes.data(), &products, sizeof products);
    Quarter sums{};
    for (std::size_t first = 0; first < lanes.size(); first += 4) {
      Quarter quarter;
      std::memcpy(&quarter, &lanes[first], sizeof quarter);
      sums += quarter;
    }
    return (sums[0] + sums[2]) + (sums[1] + sums[3]);
  }

  Lanes low;
  Lanes high;
};

/// Adds factor · units to the values of one row of a matrix with a column for each unit.
[[gnu::always_inline]] inline void add_to_row(float* matrix, std::size_t row, float factor,
                                              const Units& units) {
  float* const values = matrix + row * kAttentionUnits;
  Units::at(values).plus(factor, units).store(values);
}

/// The scoring network of one example, with its q folded in.
class Scorer {
 public:
  explicit Scorer(const History& history)
      : history_(history), width_(history.table.columns), weights_(width_ * kAttentionUnits) {}

  [[gnu::always_inline]] void set_query(const float* query) {
    bias_ = Units::at(history_.row(history_.bias_row()));
    for (std::size_t j = 0; j < width_; ++j) {
      bias_ = bias_.plus(query[j], Units::at(history_.row(History::query_row(j))));
      Units::at(history_.row(history_.key_row(j)))
          .plus(query[j], Units::at(history_.row(history_.product_row(j))))
          .store(&weights_[j * kAttentionUnits]);
    }
  }

  /// Returns the weights of a key's j-th value.
  [[gnu::always_inline]] Units weights(std::size_t j) const {
    return Units::at(&weights_[j * kAttentionUnits]);
  }
  [[gnu::always_inline]] Units output_weights() const {
    return Units::at(history_.row(history_.output_row()));
  }
  [[gnu::always_inline]] Units hidden(const float* key) const {
    Units sums = bias_;
    for (std::size_t j = 0; j < width_; ++j) sums = sums.plus(key[j], weights(j));
    return sums.where_positive(sums);
  }
  [[gnu::always_inline]] float score(const Units& hidden) const {
    return hidden.dot(output_weights()) + history_.parameters[history_.output_bias()];
  }

 private:
  const History& history_;
  std::size_t width_;
  std::vector<float> weights_;
  Units bias_{};
};

template <class T>
RONDO_VECTORIZED void attend_rows(const History& history, Range examples, MatrixView<T> output) {
  const std::size_t width = history.table.columns;
  Scorer scorer(history);
  std::vector<float> storage(width);
  float* const sum = storage.data();
  for (std::size_t i = examples.begin; i < examples.end; ++i) {
    const float* const query = history.embedding_at(history.query_place(i));
    scorer.set_query(query);
    std::ranges::fill(storage, 0.0F);
    const Range places = history.bags.of(i, history.bag);
    for (std::size_t place = places.begin; place < places.end; ++place) {
      const float* const key = history.embedding_at(place);
      const float score = scorer.score(scorer.hidden(key));
      for_short_row(width, [&](std::size_t j) { sum[j] += score * key[j]; });
    }
    T* const y = output.row(i - examples.begin);
    for (std::size_t j = 0; j < width; ++j) {
      y[j] = T(sum[j]);
      y[width + j] = T(sum[j] * query[j]);
    }
  }
}

template <class T>
RONDO_VECTORIZED void attend_rows_backward(const History& history, Range examples,
                                           MatrixView<T> output_gradient,
                                           MatrixView<float> id_gradients, float* totals) {
  const std::size_t width = history.table.columns;
  Scorer scorer(history);
  // These are an example's s, the gradient of s, and the gradient of its folded weights.
  std::vector<float> storage((2 + kAttentionUnits) * width);
  float* const sum = storage.data();
  float* const sum_gradient = sum + width;
  float* const folded_gradient = sum_gradient + width;
  for (std::size_t i = examples.begin; i < examples.end; ++i) {
    const float* const query = history.embedding_at(history.query_place(i));
    const T* const dy = output_gradient.row(i - examples.begin);
    scorer.set_query(query);
    std::ranges::fill(storage, 0.0F);
    for (std::size_t j = 0; j < width; ++j)
      sum_gradient[j] = float(dy[j]) + float(dy[width + j]) * query[j];

    Units bias_gradient{};
    Units output_weight_gradient{};
    const Range places = history.bags.of(i, history.bag);
    for (std::size_t place = places.begin; place < places.end; ++place) {
      const float* const key = history.embedding_at(place);
      const Units hidden = scorer.hidden(key);
      const float score = scorer.score(hidden);
      float score_gradient = 0;
      for (std::size_t j = 0; j < width; ++j) score_gradient += sum_gradient[j] * key[j];
      const Units hidden_gradient =
          Units{}.plus(score_gradient, scorer.output_weights()).where_positive(hidden);
      totals[history.output_bias()] += score_gradient;
      output_weight_gradient = output_weight_gradient.plus(score_gradient, hidden);
      bias_gradient = bias_gradient.plus(1, hidden_gradient);
      float* const key_gradient = id_gradients.row(place);
      for (std::size_t j = 0; j < width; ++j) {
        sum[j] += score * key[j];
        key_gradient[j] += score * sum_gradient[j] + hidden_gradient.dot(scorer.weights(j));
        add_to_row(folded_gradient, j, key[j], hidden_gradient);
      }
    }

    add_to_row(totals, history.bias_row(), 1, bias_gradient);
    add_to_row(totals, history.output_row(), 1, output_weight_gradient);
    float* const query_gradient = id_gradients.row(history.query_place(i));
    for (std::size_t j = 0; j < width; ++j) {
      const Units folded = Units::at(folded_gradient + j * kAttentionUnits);
      add_to_row(totals, History::query_row(j), query[j], bias_gradient);
      add_to_row(totals, history.key_row(j), 1, folded);
      add_to_row(totals, history.product_row(j), query[j], folded);
      query_gradient[j] += float(dy[width + j]) * sum[j] +
                           bias_gradient.dot(Units::at(history.row(History::query_row(j)))) +
                           folded.dot(Units::at(history.row(history.product_row(j))));
    }
  }
}

}  // namespace

void attend_to_history(const History& history, const Tensor& output) {
  parallel_rows(std::array{output}, [&](Range rows, auto y) { attend_rows(history, rows, y); });
}

void attend_to_history_backward(const History& history, const Tensor& output_gradient,
                                MatrixView<float> id_gradients,
                                std::span<float> parameter_gradients) {
  sum_over_rows(std::array{output_gradient}, parameter_gradients,
                [&](Range rows, float* totals, auto dy) {
                  attend_rows_backward(history, rows, dy, id_gradients, totals);
                });
}

}  // namespace rondo::kernels
