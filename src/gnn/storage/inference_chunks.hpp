// Layer-wise inference works on one chunk of nodes at a time. These sizes of a chunk are shared by
// the inference itself and by the memory plan, which must predict it.
#pragma once

#include "gnn/model/stage.hpp"
#include "store/disk_rows.hpp"

namespace rondo::gnn {

// A chunk has at most this many nodes and edges for each of a rank's threads, except that a node's
// edges are never divided.
inline constexpr std::size_t kChunkNodes = 4096;
inline constexpr std::size_t kChunkEdges = 256U << 10U;

inline store::RowsShape shape_of_rows(const Activation& activation, std::size_t rows) {
  return {rows, activation.value.columns(), activation.value.precision()};
}

/// Returns the memory for each row that a chunk reads of an input: a slot in the buffer if the
/// input is on disk, and the copies in messages if it is spread over hosts or sharded over ranks.
inline std::size_t bytes_per_chunk_row(const Activation& input, bool is_on_disk,
                                       const comm::Cluster& cluster, const Graph& graph) {
  const store::RowsShape row = shape_of_rows(input, 1);
  if (!input.stage && graph.schema.types[input.type].features == 0)
    return 3 * sizeof(float) * row.columns;
  return (is_on_disk ? store::disk_slot_bytes(row) : 0) +
         (graph.placement.is_spread ? (cluster.host.size() + 1) * row.bytes() : 0);
}

}  // namespace rondo::gnn
