// The non-zeros of some rows, and the inner loop of their product with a dense panel. Needs AVX2.
#pragma once

#include <array>
#include <cstdint>

#include "core/buffer.hpp"
#include "kernels/cpu/operand.hpp"

namespace rondo::kernels {

/// The size of a panel, which must stay in the L1 cache.
struct PanelSize {
  std::size_t lanes;  ///< In a vector.
  std::size_t most_vectors;
  std::size_t depth;
};
inline constexpr PanelSize kAvx2Panels{8, 10, 80};
inline constexpr PanelSize kAvx512Panels{16, 9, 56};

/// Matrices to fetch into the cache meanwhile. Their strided rows defeat the processor's own
/// prefetcher, and the multiplications leave its memory system idle.
using Upcoming = std::array<MatrixView<float>, 2>;

class SparseRows {
 public:
  explicit SparseRows(const PanelSize& size) : size_(size) {}

  void compress(const Operand& matrix);

  /// sums += matrix[:, block] · panel, for the `block`-th run of columns as deep as a panel. Both
  /// are aligned, without gaps, and equally wide: in whole vectors.
  void accumulate(std::size_t block, MatrixView<const float> panel, MatrixView<float> sums,
                  const Upcoming& upcoming) const;

 private:
  PanelSize size_;
  // By block, and then by row.
  Buffer<float> values_;
  Buffer<std::uint8_t> columns_;  // Within the block.
  Buffer<std::uint32_t> starts_;
  Buffer<float> upright_;
};

}  // namespace rondo::kernels
