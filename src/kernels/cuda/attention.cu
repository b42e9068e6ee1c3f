// The GPU's kernels for kernels/attention.hpp. A thread takes one head of one node where it sums
// over a head's columns, and one column of one node where it sums over edges.
#include <cmath>

#include "kernels/cuda/loops.cuh"

namespace rondo::cuda {
namespace {

RONDO_DEVICE float load_row(const IndexedRows& rows, std::size_t i, std::size_t j) {
  return rows.table.precision == Precision::fp32 ? rows.row<float>(i)[j]
                                                 : float(rows.row<BFloat16>(i)[j]);
}

/// Sets scores[i, head] to the dot product of the head's vector and its part of z[i, :].
void score_rows(const IndexedRows& z, Range rows, MatrixView<const float> vectors,
                MatrixView<float> scores) {
  for_each_element(rows.size(), vectors.rows, [=] RONDO_DEVICE(std::size_t i, std::size_t head) {
    float sum = 0;
    for (std::size_t k = 0; k < vectors.columns; ++k)
      sum += vectors(head, k) * load_row(z, rows.begin + i, head * vectors.columns + k);
    scores(rows.begin + i, head) = sum;
  });
}

/// Computes the coefficients of a target's edges in one head, before and after dropout.
RONDO_DEVICE void edge_softmax(const Attention& a, std::size_t target, std::size_t head) {
  const Range edges = a.edges.edges_of(target);
  float largest = -INFINITY;
  for (std::size_t edge = edges.begin; edge < edges.end; ++edge) {
    const float raw = a.raw_score(target, edge, head);
    const float score = a.coefficients(edge, head) = raw * Attention::leaky_slope(raw);
    largest = std::max(largest, score);
  }
  float sum = 0;
  for (std::size_t edge = edges.begin; edge < edges.end; ++edge)
    sum += a.coefficients(edge, head) =
        a.edges.weights[edge] * std::exp(a.coefficients(edge, head) - largest);
  for (std::size_t edge = edges.begin; edge < edges.end; ++edge) {
    const std::size_t draw = (edge - edges.begin) * a.coefficients.columns + head;
    a.coefficients(edge, head) /= sum;
    a.kept_coefficients(edge, head) =
        a.coefficients(edge, head) * kept_share(a.dropout, target, draw);
  }
}

/// Goes back through the weighted sum, dropout, the softmax and LeakyReLU, to the raw scores of a
/// target's edges in one head. Returns the sum of their gradients.
RONDO_DEVICE float differentiate_scores(const Attention& a, const Tensor& output_gradient,
                                        std::size_t target, std::size_t head) {
  const std::size_t width = a.source_vectors.columns;
  const Range edges = a.edges.edges_of(target);
  float total = 0;
  for (std::size_t edge = edges.begin; edge < edges.end; ++edge) {
    float dot = 0;
    for (std::size_t j = head * width; j < (head + 1) * width; ++j)
      dot += load(output_gradient, target, j) * load_row(a.z, a.edges.sources[edge], j);
    total += a.edge_gradients(edge, head) = a.kept_coefficients(edge, head) * dot;
  }
  float sum = 0;
  for (std::size_t edge = edges.begin; edge < edges.end; ++edge) {
    float& gradient = a.edge_gradients(edge, head);
    gradient -= a.coefficients(edge, head) * total;
    gradient *= Attention::leaky_slope(a.raw_score(target, edge, head));
    sum += gradient;
  }
  return sum;
}

/// Adds to the gradient of the vectors that scored `rows` of z, given that of those scores.
void add_vector_gradients(const IndexedRows& z, Range rows, MatrixView<const float> score_gradients,
                          std::span<float> vector_gradients) {
  const std::size_t width = z.table.columns / score_gradients.columns;
  sum_each_column<float>(
      rows.size(), z.table.columns,
      [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
        return score_gradients(i, j / width) * load_row(z, rows.begin + i, j);
      },
      [=] RONDO_DEVICE(std::size_t j, float sum) { vector_gradients[j] += sum; });
}

}  // namespace

void score_sources(const Attention& a, Range sources) {
  score_rows(a.z, sources, a.source_vectors, a.source_scores);
}

void attend(const Attention& a, Range targets, MatrixView<float> output) {
  const std::size_t heads = a.source_vectors.rows;
  const std::size_t width = a.source_vectors.columns;
  score_rows(a.target_z, targets, a.target_vectors, a.target_scores);
  for_each_element(targets.size(), heads, [=] RONDO_DEVICE(std::size_t i, std::size_t head) {
    edge_softmax(a, targets.begin + i, head);
  });
  for_each_element(targets.size(), output.columns, [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
    const Range edges = a.edges.edges_of(targets.begin + i);
    const std::size_t head = j / width;
    float sum = 0;
    for (std::size_t edge = edges.begin; edge < edges.end; ++edge)
      sum += a.kept_coefficients(edge, head) * load_row(a.z, a.edges.sources[edge], j);
    output(targets.begin + i, j) = sum;
  });
}

void attend_backward_targets(const Attention& a, Range targets, const Tensor& output_gradient,
                             const Tensor& target_z_gradient, std::span<float> vector_gradients) {
  const std::size_t heads = a.source_vectors.rows;
  const std::size_t width = a.source_vectors.columns;
  Scratch scratch;
  const MatrixView<float> score_gradients = scratch.take<float>(targets.size(), heads);
  for_each_element(targets.size(), heads, [=] RONDO_DEVICE(std::size_t i, std::size_t head) {
    score_gradients(i, head) = differentiate_scores(a, output_gradient, targets.begin + i, head);
  });
  for_each_element(targets.size(), heads * width, [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
    store(target_z_gradient, targets.begin + i, j,
          score_gradients(i, j / width) * a.target_vectors(j / width, j % width));
  });
  add_vector_gradients(a.target_z, targets, score_gradients, vector_gradients);
}

void attend_backward_sources(const Attention& a, Range sources, const Adjacency& reversed,
                             std::span<const std::size_t> edge_ids, const Tensor& output_gradient,
                             const Tensor& z_gradient, std::span<float> vector_gradients) {
  const std::size_t heads = a.source_vectors.rows;
  const std::size_t width = a.source_vectors.columns;
  Scratch scratch;
  const MatrixView<float> score_gradients = scratch.take<float>(sources.size(), heads);
  for_each_element(sources.size(), heads, [=] RONDO_DEVICE(std::size_t i, std::size_t head) {
    const Range entries = reversed.edges_of(sources.begin + i);
    float sum = 0;
    for (std::size_t entry = entries.begin; entry < entries.end; ++entry)
      sum += a.edge_gradients(edge_ids[entry], head);
    score_gradients(i, head) = sum;
  });
  // A source's gradient has a part from its score, and one from each weighted sum that it entered.
  for_each_element(sources.size(), heads * width, [=] RONDO_DEVICE(std::size_t i, std::size_t j) {
    const Range entries = reversed.edges_of(sources.begin + i);
    const std::size_t head = j / width;
    float sum = score_gradients(i, head) * a.source_vectors(head, j % width);
    for (std::size_t entry = entries.begin; entry < entries.end; ++entry)
      sum += a.kept_coefficients(edge_ids[entry], head) *
             load(output_gradient, reversed.sources[entry], j);
    store(z_gradient, sources.begin + i, j, sum);
  });
  add_vector_gradients(a.z, sources, score_gradients, vector_gradients);
}

}  // namespace rondo::cuda
