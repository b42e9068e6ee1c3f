// From users' files to a graph file (docs/graph-input.md). One process does it all.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "gnn/graph/name_index.hpp"
#include "gnn/graph/schema.hpp"
#include "io/file.hpp"

namespace rondo::gnn {

struct WriteOptions {
  io::Path output;
  io::Path scratch_dir;           ///< None means the output's folder.
  std::size_t memory_budget = 0;  ///< 0 is none.
  bool undirected = false;
  bool keeps_duplicates = false;
  /// Three shares or counts, for a random split in place of the source's.
  std::vector<double> split;
  std::uint64_t seed = 0;

  io::Path scratch_folder() const;
};

// A column is given by its name, or else by its position from 1, or as "last".

struct NodeColumns {
  std::optional<bool> has_header;
  std::string id;
  std::vector<std::string> labels;  ///< Or "none".
  std::string label_separator;      ///< Between several labels in one cell.
  std::string split;
  std::vector<std::string> features;
  std::vector<std::string> ignored;
  std::vector<std::string> missing_values;  ///< Labels that mean none.

  bool operator==(const NodeColumns&) const = default;
};

struct EdgeColumns {
  std::optional<bool> has_header;
  std::string source;
  std::string target;
};

struct ImportOptions {
  io::Path source;  ///< A folder of a known layout,
  io::Path edges;   ///< or tables.
  io::Path nodes;
  NodeColumns node_columns;
  EdgeColumns edge_columns;
  std::array<io::Path, 3> split_files;  ///< Lists of ids, in the order of `kSplits`.
  std::string split_name;               ///< Which of an OGB folder's splits.
  /// Whether more than a few edges may name nodes that the node table lacks.
  bool skips_dangling_edges = false;
  WriteOptions write;
};

/// Returns a report of what the graph holds.
std::string import_graph(const ImportOptions& options);

/// Labels that a node's own features predict poorly, and its neighbours' well.
struct SyntheticGraph {
  /// A shop's users and items, of a fixed size, in place of the graph that the other fields size.
  bool is_heterogeneous = false;
  std::size_t nodes = 5000;
  std::size_t edges = 40'000;  ///< Before the reverse ones are added.
  std::size_t features = 32;
  std::size_t classes = 8;
};

/// Returns the same report.
std::string generate_graph(const SyntheticGraph& shape, WriteOptions options);

/// The nodes that a file lists, one a line, perhaps under a header. Without `ids`, it lists their
/// numbers.
std::vector<NodeId> read_node_list(const io::Path& path, const NodeType& type,
                                   const NameIndex* ids);

}  // namespace rondo::gnn
