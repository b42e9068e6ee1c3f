// Moving short rows by index: embedding look-ups and their gradients.
#pragma once

#include <cstdint>
#include <span>

#include "rondo/core/matrix_view.hpp"

namespace rondo::kernels {

/// Lays rows of `table` side by side: with w = table.columns and k = target.columns / w,
/// target[i, f·w : (f+1)·w] = table[index[i·k + f], :].
void gather_rows(MatrixView<const float> table, std::span<const std::uint32_t> index,
                 const Tensor& target);

/// The transpose of `gather_rows`: sets each row of `sums` to the sum of the pieces of `source`
/// that came from it. Sums run in the order of `index`, whatever the number of threads.
void sum_rows(const Tensor& source, std::span<const std::uint32_t> index, MatrixView<float> sums);

}  // namespace rondo::kernels
