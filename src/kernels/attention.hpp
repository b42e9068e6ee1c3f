// Graph attention (Veličković et al., 2018) over rows z that are already projected. In each head,
// an edge u → v has the score LeakyReLU₀.₂(source_vector · z_u + target_vector · z_v). The softmax
// of the scores of v's edges gives their attention coefficients, and v's output is the sum of the
// z_u weighted by those. An edge of weight n counts in the softmax as n edges would. The z_v have a
// table of their own, since the two ends of a relation may be of different types. Each kernel
// handles a range of rows, which the CPU does on the calling thread.
#pragma once

#include <span>

#include "kernels/activation.hpp"
#include "kernels/aggregate.hpp"

namespace rondo::kernels {

/// Holds views of a layer's inputs and intermediate results. A row of `z`, of the output or of
/// their gradients has the heads side by side, and so is heads × width long.
struct Attention {
  static constexpr float kNegativeSlope = 0.2F;

  Adjacency edges;       ///< Has a row for each target. Its weights must be above 0.
  IndexedRows z;         ///< Has a row for each source.
  IndexedRows target_z;  ///< Begins with a row for each target, and has the precision of `z`.
  MatrixView<const float> source_vectors;  ///< [heads × width]
  MatrixView<const float> target_vectors;  ///< [heads × width]
  Dropout dropout;                         ///< Drops coefficients, and has a key for each target.

  // The kernels write these.
  MatrixView<float> source_scores;      ///< [sources × heads]: source_vector · z.
  MatrixView<float> target_scores;      ///< [targets × heads]: target_vector · z.
  MatrixView<float> coefficients;       ///< [edges × heads]: the softmax of the scores.
  MatrixView<float> kept_coefficients;  ///< [edges × heads]: the coefficients after dropout.
  MatrixView<float> edge_gradients;     ///< [edges × heads]: for the scores before LeakyReLU.

  /// Returns an edge's score before LeakyReLU.
  RONDO_HOST_DEVICE float raw_score(std::size_t target, std::size_t edge, std::size_t head) const {
    return source_scores(edges.sources[edge], head) + target_scores(target, head);
  }
  /// Returns LeakyReLU's derivative without a branch, because a score's sign is unpredictable.
  RONDO_HOST_DEVICE static float leaky_slope(float score) {
    return kNegativeSlope + (1 - kNegativeSlope) * static_cast<float>(score > 0);
  }
};

/// Begins the forward pass. It must have covered all sources before `attend` is called.
void score_sources(const Attention& a, Range sources);
/// Writes the rows `targets` of `output`, which has a row for every target.
void attend(const Attention& a, Range targets, MatrixView<float> output);

/// Begins the backward pass. It must have covered all targets before the next kernel is called.
/// Writes the rows `targets` of `target_z_gradient`, and adds to the gradient of the target
/// vectors. Both tensors have a row for every target, in the precision of `z`.
void attend_backward_targets(const Attention& a, Range targets, const Tensor& output_gradient,
                             const Tensor& target_z_gradient, std::span<float> vector_gradients);
/// Writes the rows `sources` of `z_gradient`, which has the precision of `z`, and adds to the
/// gradient of the source vectors. `reversed` lists each source's targets, and `edge_ids` gives
/// each entry's position in `edges`.
void attend_backward_sources(const Attention& a, Range sources, const Adjacency& reversed,
                             std::span<const std::size_t> edge_ids, const Tensor& output_gradient,
                             const Tensor& z_gradient, std::span<float> vector_gradients);

}  // namespace rondo::kernels
