// Graph attention (Veličković et al., 2018) over rows z that are projected already. In each head,
// an edge u → v scores LeakyReLU₀.₂(source · z_u + target · z_v), and v gets the sum of the z_u,
// weighted by the softmax of its edges' scores. Each step does some rows on the calling thread.
#pragma once

#include <span>

#include "kernels/activation.hpp"
#include "kernels/aggregate.hpp"

namespace rondo::kernels {

struct Attention {
  Adjacency edges;  ///< Target i is also row i of `z`. The weights are not used.
  IndexedRows z;
  // [heads × the width of a head]
  MatrixView<const float> source_vectors;
  MatrixView<const float> target_vectors;
  Dropout dropout;  ///< Of the softmax's results, with a key for each target.

  // Written on the way, with a column a head.
  MatrixView<float> source_scores;     ///< A row for each of `z`.
  MatrixView<float> target_scores;     ///< A row a target.
  MatrixView<float> shares;            ///< A row an edge: the softmax,
  MatrixView<float> kept_shares;       ///< and what dropout leaves of it.
  MatrixView<float> edge_gradients;    ///< Of the scores before LeakyReLU,
  MatrixView<float> target_gradients;  ///< and their sum for each target.

  // Forward: first all sources, then the targets.
  void score_sources(Range sources) const;
  void attend(Range targets, MatrixView<float> output) const;

  // Backward: first all targets, then the sources.
  // The gradients of the output and of `z` have the precision of `z`.
  void backward_targets(Range targets, const Tensor& output_gradient) const;
  /// `reversed` lists each source's targets, and `origins` which of `edges` each entry is. Writes
  /// rows of `z_gradient`, and adds to `vector_gradients`: the sources', then the targets'.
  void backward_sources(Range sources, const Adjacency& reversed,
                        std::span<const std::size_t> origins, const Tensor& output_gradient,
                        const Tensor& z_gradient, std::span<float> vector_gradients) const;
};

}  // namespace rondo::kernels
