// Embedding look-ups and their gradients. `table` and `sums` are [table rows × w], where w is the
// embedding size. No device uses atomics for the sums, so their order is fixed. On the CPU, each
// thread computes its own rows of `sums`.
#pragma once

#include <cstdint>
#include <span>

#include "core/id_set.hpp"
#include "core/matrix_view.hpp"

namespace rondo::kernels {

/// Looks up k = target.columns / w rows of `table` for each example, and lays them side by side:
/// target[i, f·w : (f+1)·w] = table[index[i·k + f], :].
void gather_rows(MatrixView<const float> table, std::span<const std::uint32_t> index,
                 const Tensor& target);

/// Computes the gradient of `gather_rows`: sets each row of `sums` to the sum of the pieces of
/// `source` that were looked up from it. The result does not depend on the number of threads.
void sum_rows(const Tensor& source, std::span<const std::uint32_t> index, MatrixView<float> sums);

/// Holds `fields` lists of table rows for each example, as `torch.nn.EmbeddingBag` takes. They lie
/// one after another in `index`, up to its end.
struct Bags {
  /// Returns the part of `index` that holds one of an example's lists.
  RONDO_HOST_DEVICE Range of(std::size_t example, std::size_t field) const {
    return {offsets[example * fields + field], offsets[example * fields + field + 1]};
  }
  /// Returns the weight of each of a list's rows in their mean.
  RONDO_HOST_DEVICE static float weight_in(Range bag) {
    return 1.0F / static_cast<float>(std::max<std::size_t>(bag.size(), 1));
  }

  std::span<const std::uint32_t> index;
  std::span<const std::size_t> offsets;  ///< [examples × fields + 1]
  std::size_t fields = 1;
};

/// Sets target[i, f·w : (f+1)·w] to the mean of the table's rows in list f of example i, or to
/// zeros if that is empty.
void pool_rows(MatrixView<const float> table, const Bags& bags, const Tensor& target);

/// Adds the gradient of `pool_rows` to `sums`, where `source` is the gradient of its target.
void unpool_rows(const Tensor& source, const Bags& bags, MatrixView<float> sums);

/// Copies `rows` to target[rows.count × columns], which has their precision. A GPU may read them
/// from pinned memory.
void copy_rows(const IndexedRows& rows, const Tensor& target);

/// Replaces each value v of `index` by numbers[v].
void renumber(std::span<const std::uint32_t> numbers, std::span<std::uint32_t> index);

/// Finds the distinct ids in a list, like `torch.unique` with `return_inverse`.
class Deduplicator {
 public:
  virtual ~Deduplicator() = default;

  /// Returns them in an order that depends on the device, valid until the next call. Sets `places`
  /// so that result[places[i]] == ids[i].
  virtual std::span<const RowId> run(std::span<const RowId> ids,
                                     std::span<std::uint32_t> places) = 0;
};

}  // namespace rondo::kernels
