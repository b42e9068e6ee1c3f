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
