// Moving short rows by index: embedding look-ups and their gradients.
#pragma once

#include <cstdint>
#include <span>

#include "core/matrix_view.hpp"

namespace rondo::kernels {

/// Lays rows of `table` side by side: with w = table.columns and k = index.size() / target.rows,
/// target[i, f·w : (f+1)·w] = table[index[i·k + f], :], as far as `target` reaches.
void gather_rows(MatrixView<const float> table, std::span<const std::uint32_t> index,
                 const Tensor& target);

/// The transpose of `gather_rows`: sets each row of `sums` to the sum of the pieces of `source`
/// that came from it. Sums run in the order of `index`, whatever the number of threads.
void sum_rows(const Tensor& source, std::span<const std::uint32_t> index, MatrixView<float> sums);

/// Places in a table, with a share for each.
struct Bags {
  MatrixView<const std::uint32_t> index;
  MatrixView<const float> shares;
};

/// target[i, :] = Σ_p shares[i, p] · table[index[i, p], :]
void pool_rows(MatrixView<const float> table, const Bags& bags, const Tensor& target);

/// The transpose of `pool_rows`. It adds to `sums`.
void unpool_rows(const Tensor& source, const Bags& bags, MatrixView<float> sums);

}  // namespace rondo::kernels
