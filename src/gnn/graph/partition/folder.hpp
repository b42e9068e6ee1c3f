// The files of a partition folder (docs/formats.md).
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "io/array_file.hpp"

namespace rondo::gnn {

inline io::Path index_path(const io::Path& folder) { return folder / "index.h5"; }
inline io::Path part_path(const io::Path& folder, std::size_t part) {
  return folder / fmt::format("part-{}.h5", part);
}

/// What the index says beside the graph's schema.
struct PartitionInfo {
  std::string method;
  std::string graph_digest;               ///< Of the graph file that was split.
  std::vector<std::string> part_digests;  ///< They tie the parts to this index.

  static PartitionInfo load(const io::ArraySource& index);
  void save(io::ArraySink& index) const;

  /// Throws unless the file is there, intact, and the one that this index was written with.
  std::unique_ptr<io::ArrayFileReader> open_part(const io::Path& folder, std::size_t part) const;
};

}  // namespace rondo::gnn
