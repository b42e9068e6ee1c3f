// A batch of clicks, together with the copies of its arrays that a device reads.
#pragma once

#include "ctr/data/batch.hpp"
#include "kernels/host_access.hpp"
#include "nn/dense/examples.hpp"

namespace rondo::ctr {

class DeviceBatch {
 public:
  explicit DeviceBatch(kernels::Device& device)
      : floats_(device), bag_offsets_(device), positions_(device) {}

  /// Calls `fill(Batch&)`, and brings the arrays to the device. The table does that for the ids.
  template <class Fill>
  void assign(const Fill& fill) {
    fill(batch_);
    examples_.floats = floats_.to_device(batch_.float_rows());
    examples_.bag_offsets = bag_offsets_.to_device(batch_.bag_offsets);
    examples_.positions = positions_.to_device(batch_.positions);
  }

  const Batch& on_host() const { return batch_; }
  std::span<const RowId> ids() const { return batch_.ids.span(); }

  /// Returns the network's input, given the embeddings that the table has gathered for the ids. It
  /// is valid until the batch changes or the table is read again.
  nn::Examples& with_embeddings(const IndexedRows& rows) {
    examples_.rows = rows.table.as<const float>();
    examples_.index = {rows.index, rows.count};
    return examples_;
  }

 private:
  Batch batch_;
  kernels::Mirror floats_, bag_offsets_, positions_;
  nn::Examples examples_;
};

}  // namespace rondo::ctr
