// Views of fp32 matrices that may be stored transposed, and copies between them, which transpose
// 8 × 8 blocks in registers. The special products pack their factors with these. Needs AVX2.
#pragma once

#include <utility>

#include "core/matrix_view.hpp"

#ifdef __x86_64__
#define RONDO_AVX2 [[gnu::target("avx2,fma,popcnt")]]
#endif

namespace rondo::kernels {

inline constexpr std::size_t kLanes = 8;  ///< An AVX2 vector holds this many floats.

/// A matrix as it enters a product. `stored` holds either the matrix or its transpose.
struct Operand {
  MatrixView<float> stored;
  bool is_transposed = false;

  std::size_t rows() const { return is_transposed ? stored.columns : stored.rows; }
  std::size_t columns() const { return is_transposed ? stored.rows : stored.columns; }
  Operand transposed() const { return {stored, !is_transposed}; }
  Operand part(Range row_range, Range column_range) const {
    if (is_transposed) std::swap(row_range, column_range);
    return {stored.slice_rows(row_range).slice_columns(column_range), is_transposed};
  }
};

/// Copies `from` into the top left corner of `to`, which may be larger.
void copy(const Operand& from, const Operand& to);

}  // namespace rondo::kernels
