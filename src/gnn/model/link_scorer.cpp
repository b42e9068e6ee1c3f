#include "gnn/model/link_scorer.hpp"

#include <cmath>

#include "core/error.hpp"
#include "core/vectorize.hpp"
#include "gnn/model/models.hpp"

namespace rondo::gnn {
namespace {

/// Adds scale · a ⊙ b to `sum`.
RONDO_VECTORIZED void add_product(float scale, const float* a, const float* b, float* sum,
                                  std::size_t width) {
#pragma omp simd
  for (std::size_t j = 0; j < width; ++j) sum[j] += scale * a[j] * b[j];
}

/// Does the same for complex numbers, whose real parts come first. With a `sign` of -1, `b` is
/// conjugated.
void add_complex_product(float scale, const float* a, const float* b, float sign, float* sum,
                         std::size_t width) {
  const std::size_t half = width / 2;
  add_product(scale, a, b, sum, half);
  add_product(-sign * scale, a + half, b + half, sum, half);
  add_product(sign * scale, a, b + half, sum + half, half);
  add_product(scale, a + half, b, sum + half, half);
}

}  // namespace

RONDO_VECTORIZED float dot(const float* first, const float* second, std::size_t width) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (std::size_t j = 0; j < width; ++j) sum += first[j] * second[j];
  return sum;
}

LinkRelations link_relations(const Schema& schema, std::vector<std::size_t> relations) {
  // In a knowledge graph, an entity can be related to itself. Elsewhere that is no recommendation.
  const bool is_knowledge_graph = relations.size() > 1 && schema.node_types() == 1;
  return {std::move(relations), schema.is_symmetric(), is_knowledge_graph};
}

LinkScorer::LinkScorer(const ModelSpec& spec, const Schema& schema)
    : decoder_(spec.decoder),
      temperature_(static_cast<float>(spec.temperature)),
      width_(embedding_width(spec)),
      relations_(link_relations(schema, spec.relations)) {
  for (const std::size_t r : spec.relations) ends_.push_back(schema.relations[r]);
  if (decoder_ == Decoder::complex && width_ % 2 != 0)
    throw bad_input("--decoder complex needs embeddings of an even width, and these have {}",
                    width_);
}

std::optional<nn::Parameter> LinkScorer::describe_vectors() const {
  if (decoder_ == Decoder::dot) return std::nullopt;
  // DistMult starts near the dot product.
  const bool is_real = decoder_ == Decoder::distmult;
  return nn::Parameter{"decoder/relations",
                       {2 * ends_.size(), width_},
                       is_real ? 0.1F : 0.5F,
                       is_real ? 1.0F : 0.0F};
}

float LinkScorer::normalize(float* row) const {
  if (!normalizes()) return 1;
  const float factor = 1 / std::max(std::sqrt(dot(row, row, width_)), 1e-12F);
  for (std::size_t j = 0; j < width_; ++j) row[j] *= factor;
  return factor;
}

void LinkScorer::make_query(std::uint32_t kind, const float* anchor, float* query) const {
  const float factor = scale();
  if (decoder_ == Decoder::dot) {
    for (std::size_t j = 0; j < width_; ++j) query[j] = factor * anchor[j];
    return;
  }
  std::fill_n(query, width_, 0.0F);
  if (decoder_ == Decoder::distmult)
    return add_product(factor, anchor, vectors_.row(kind), query, width_);
  add_complex_product(factor, anchor, vectors_.row(kind), 1, query, width_);
}

void LinkScorer::add_gradients(std::uint32_t kind, const float* anchor, const float* query_gradient,
                               float* anchor_gradient, MatrixView<float> vector_gradients) const {
  const float factor = scale();
  if (decoder_ == Decoder::dot) {
    for (std::size_t j = 0; j < width_; ++j) anchor_gradient[j] += factor * query_gradient[j];
  } else if (decoder_ == Decoder::distmult) {
    add_product(factor, query_gradient, vectors_.row(kind), anchor_gradient, width_);
    add_product(factor, query_gradient, anchor, vector_gradients.row(kind), width_);
  } else {
    add_complex_product(factor, query_gradient, vectors_.row(kind), -1, anchor_gradient, width_);
    add_complex_product(factor, query_gradient, anchor, -1, vector_gradients.row(kind), width_);
  }
}

}  // namespace rondo::gnn
