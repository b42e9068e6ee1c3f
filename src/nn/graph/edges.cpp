#include "nn/graph/edges.hpp"

#include <atomic>

namespace rondo::nn {

void Edges::reset(std::size_t rows, std::size_t edges) {
  static std::atomic<std::uint64_t> last_version = 0;
  version = ++last_version;
  reversed_version = 0;
  starts.reset(rows + 1);
  sources.reset(edges);
  weights.reset(edges);
}

void Edges::upload() {
  kernels::Gpu& gpu = *device_->gpu();
  gpu.upload(std::as_bytes(on_host_->starts.span()), starts.data());
  gpu.upload(std::as_bytes(on_host_->sources.span()), sources.data());
  gpu.upload(std::as_bytes(on_host_->weights.span()), weights.data());
}

void Edges::assign_identity(std::size_t rows) {
  reset(rows, rows);
  device_->fill_identity(arrays());
}

void Edges::assign_reverse(const Edges& edges, const IndexedRows& input, bool wants_edge_ids) {
  if (edges.version == reversed_version && input.index == nullptr && input.table.rows == rows())
    return;
  reset(input.table.rows, edges.sources.size());
  if (input.index == nullptr) reversed_version = edges.version;
  edge_ids.reset(wants_edge_ids ? sources.size() : 0);
  device_->reverse_edges(edges.view(), edges.rows(), input, arrays(), edge_ids.span());
}

}  // namespace rondo::nn
