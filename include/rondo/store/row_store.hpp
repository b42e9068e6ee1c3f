// Rows by id, wherever they live.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "rondo/core/id_set.hpp"
#include "rondo/core/matrix_view.hpp"
#include "rondo/kernels/optimizer.hpp"

namespace rondo::store {

/// The row of the i-th id asked for is rows[index[i]]. Valid until the store's next `gather`.
struct Gathered {
  MatrixView<const float> rows;
  std::span<const std::uint32_t> index;
};

class RowStore {
 public:
  virtual ~RowStore() = default;

  /// Collective. Ids may repeat, and a rank may ask for none.
  virtual Gathered gather(std::span<const RowId> ids) = 0;
};

class TrainableRowStore : public RowStore {
 public:
  /// Collective. Updates the rows of the last `gather` by the sum of all ranks' `gradients`, which
  /// are shaped like the rows that it returned. While it waits, it keeps calling `meanwhile`, if
  /// any.
  virtual void apply(MatrixView<const float> gradients, const kernels::Update& update,
                     const std::function<void()>& meanwhile) = 0;
};

}  // namespace rondo::store
