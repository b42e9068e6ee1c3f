// Rows by id, wherever they live.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "rondo/core/id_set.hpp"
#include "rondo/core/matrix_view.hpp"
#include "rondo/kernels/optimizer.hpp"

namespace rondo::store {

class RowStore {
 public:
  virtual ~RowStore() = default;

  /// Collective. Ids may repeat, and a rank may ask for none. The result is valid until the next
  /// call, and may point into `ids`.
  virtual IndexedRows gather(std::span<const RowId> ids) = 0;

  /// Collective. A gather in two halves, for a store that can use the time between them. The first
  /// leaves the last result valid, and plain gathers may come before the second.
  virtual void prefetch(std::span<const RowId> /*ids*/) {}
  virtual IndexedRows gather_prefetched(std::span<const RowId> ids) { return gather(ids); }
  /// What this rank has received from other hosts for the second halves so far.
  virtual std::uint64_t prefetched_bytes() const { return 0; }
};

class TrainableRowStore : public RowStore {
 public:
  /// Collective. Updates the rows of the last `gather` by the sum of all ranks' `gradients`, which
  /// are shaped like the table that it returned. While it waits, it keeps calling `meanwhile`, if
  /// any.
  virtual void apply(MatrixView<const float> gradients, const kernels::Update& update,
                     const std::function<void()>& meanwhile) = 0;
};

}  // namespace rondo::store
