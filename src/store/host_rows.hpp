// A table in the memory that a host's ranks share. A gather copies nothing: it returns the whole
// table, with the ids as the index.
#pragma once

#include "comm/host_memory.hpp"
#include "kernels/elementwise.hpp"
#include "store/row_store.hpp"

namespace rondo::store {

class HostRows final : public LocalRows {
 public:
  /// Collective. Allocates the table uninitialised. `purpose` names it in an error message.
  HostRows(const comm::Cluster& cluster, const RowsShape& shape, std::string_view purpose)
      : host_(cluster.host),
        memory_(cluster, shape.bytes(), purpose),
        table_(shape.at(memory_.as().data(), shape.rows)) {}

  void write(std::size_t first, const Tensor& rows) override {
    kernels::convert(rows, table_.slice_rows({first, first + rows.rows}));
  }
  void read(std::size_t first, const Tensor& rows) override {
    kernels::convert(table_.slice_rows({first, first + rows.rows}), rows);
  }
  void publish() override { host_.barrier(); }

  IndexedRows gather(std::span<const RowId> ids) override {
    return {table_, ids.data(), ids.size()};
  }
  std::optional<Tensor> whole_table() const override { return table_; }

 private:
  const comm::Communicator& host_;
  comm::HostMemory memory_;
  Tensor table_;
};

}  // namespace rondo::store
