// The non-zeros of some rows, and the inner loop of their product with a dense panel. Needs AVX2.
#pragma once

#include <array>
#include <cstdint>

#include "rondo/core/buffer.hpp"

#include "operand.hpp"

namespace rondo::kernels {

// A panel is at most 80 × 80, or 25 KiB, and so stays in the L1 cache.
inline constexpr std::size_t kBlockDepth = 80;
inline constexpr std::size_t kMostVectors = 10;

/// Matrices to fetch into the cache meanwhile. Their strided rows defeat the processor's own
/// prefetcher, and the multiplications leave its memory system idle.
using Upcoming = std::array<MatrixView<float>, 2>;

class SparseRows {
 public:
  void compress(const Operand& matrix);

  /// sums += matrix[:, block] · panel, for the `block`-th run of `kBlockDepth` columns. Both are
  /// aligned, without gaps, and equally wide: up to `kMostVectors` whole vectors.
  void accumulate(std::size_t block, MatrixView<const float> panel, MatrixView<float> sums,
                  const Upcoming& upcoming) const;

 private:
  // By block, and then by row.
  Buffer<float> values_;
  Buffer<std::uint8_t> columns_;  // Within the block.
  Buffer<std::uint32_t> starts_;
  Buffer<float> upright_;
};

}  // namespace rondo::kernels
