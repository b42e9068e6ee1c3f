// Embedding look-ups and their gradients, on the rank's threads. `table` and `sums` are
// [table rows × w], where w is the embedding size. In the backward kernels each thread scans the
// whole index and takes only its own rows of `sums`, so no atomics are needed.
#pragma once

#include <cstdint>
#include <span>

#include "core/matrix_view.hpp"

namespace rondo::kernels {

/// Looks up k = index.size() / target.rows rows of `table` for each example, and lays them side by
/// side: target[i, f·w : (f+1)·w] = table[index[i·k + f], :]. If `target` is narrower than k·w,
/// each example's last indices are skipped.
void gather_rows(MatrixView<const float> table, std::span<const std::uint32_t> index,
                 const Tensor& target);

/// Computes the gradient of `gather_rows`: sets each row of `sums` to the sum of the pieces of
/// `source` that were looked up from it. Sums run in the order of `index`, whatever the number of
/// threads.
void sum_rows(const Tensor& source, std::span<const std::uint32_t> index, MatrixView<float> sums);

/// Holds a list of table rows for each example, as `torch.nn.EmbeddingBag` takes. It is one of
/// `fields` such lists, which each example has one after another in `index`.
struct Bags {
  std::span<const std::uint32_t> of(std::size_t example) const {
    const std::size_t* const offset = &offsets[example * fields + field];
    return index.subspan(offset[0], offset[1] - offset[0]);
  }

  std::span<const std::uint32_t> index;
  std::span<const std::size_t> offsets;  ///< [examples × fields + 1]
  std::size_t field = 0;
  std::size_t fields = 1;
};

/// Sets target[i, :] to the mean of the table's rows in list i, or to zeros if that is empty.
/// `target` is [examples × w].
void pool_rows(MatrixView<const float> table, const Bags& bags, const Tensor& target);

/// Adds the gradient of `pool_rows` to `sums`, where `source` is the gradient of its target.
void unpool_rows(const Tensor& source, const Bags& bags, MatrixView<float> sums);

}  // namespace rondo::kernels
