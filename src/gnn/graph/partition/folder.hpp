// Writes and opens a partition folder (docs/formats.md). Each part's file has the features of its
// nodes and the edges that end in them. An index file has everything else, and each node's part.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "gnn/graph/graph.hpp"

namespace rondo::gnn {

inline io::Path index_path(const io::Path& folder) { return folder / "index.h5"; }
inline io::Path part_path(const io::Path& folder, std::size_t part) {
  return folder / fmt::format("part-{}.h5", part);
}

/// The index's metadata about the partition.
struct PartitionInfo {
  std::string method;
  std::string graph_digest;               ///< The digest of the graph file that was split.
  std::vector<std::string> part_digests;  ///< The digests that tie the parts to this index.

  static PartitionInfo load(const io::ArraySource& index);

  /// Opens a part's file. Throws unless it is intact and is the one that this index was written
  /// with.
  std::unique_ptr<io::ArrayFileReader> open_part(const io::Path& folder, std::size_t part) const;
};

/// Writes the parts and the index. No file gets its final name before all are complete.
void write_partition(GraphFile& file, const Graph& graph, const Placement& placement,
                     const std::string& method, const io::Path& folder);

}  // namespace rondo::gnn
