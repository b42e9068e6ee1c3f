#pragma once

#include "rondo/comm/host_memory.hpp"
#include "rondo/store/row_store.hpp"

namespace rondo::store {

/// A whole table in memory, once a host. Gathering copies nothing.
class HostRows final : public RowStore {
 public:
  /// Collective. The caller fills `table`.
  HostRows(const comm::Cluster& cluster, std::size_t rows, std::size_t columns, Precision precision,
           std::string_view purpose)
      : memory_(cluster, rows * columns * size_of(precision), purpose),
        table_{memory_.as().data(), precision, rows, columns} {}

  const Tensor& table() const { return table_; }
  Tensor row_of(RowId id) const { return table_.slice_rows({id, id + std::size_t{1}}); }

  IndexedRows gather(std::span<const RowId> ids) override {
    return {table_, ids.data(), ids.size()};
  }

 private:
  comm::HostMemory memory_;
  Tensor table_;
};

}  // namespace rondo::store
