// Converts users' files into a graph file (docs/graph-input.md), or generates one. Both run in a
// single process.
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
  io::Path scratch_dir;           ///< Empty means the output's folder.
  std::size_t memory_budget = 0;  ///< In bytes; 0 means no budget.
  bool undirected = false;
  bool keeps_duplicates = false;
  bool ignores_weights = false;  ///< Whether each distinct edge has the weight 1.
  /// Three shares or counts, for a random split in place of the source's.
  std::vector<double> split;
  std::uint64_t seed = 0;

  io::Path scratch_folder() const;
};

/// Says what labels that are numbers stand for.
enum class LabelKind { automatic, classes, quantities };

/// The flags that choose columns. A column is given by its name, or else by its position from 1, or
/// as "last". It applies to each table that has it, unless it is qualified: "TYPE=COLUMN" applies
/// to that type's table, and "RELATION=COLUMN" to that relation's tables.
struct NodeFlags {
  std::optional<bool> has_header;
  std::vector<std::string> ids;
  std::vector<std::string> labels;  ///< The column "none" means no label.
  std::string label_separator;      ///< It separates several labels in one cell.
  std::vector<std::string> splits;
  std::vector<std::string> features;
  std::vector<std::string> ignored;
  std::vector<std::string> kept;            ///< Columns to use although a check objects to them.
  std::vector<std::string> missing_values;  ///< Values that mean "no label".

  bool operator==(const NodeFlags&) const = default;
};

/// These name the columns of edge tables in the same way.
struct EdgeFlags {
  std::optional<bool> has_header;
  std::vector<std::string> sources;
  std::vector<std::string> targets;
  std::vector<std::string> weights{};  ///< The column "none" means that no table has weights.
  std::vector<std::string> times{};    ///< These apply to node tables too.
  std::vector<std::string> relations{};
  std::vector<std::string> labels{};  ///< The column "none" keeps the edges' rows without labels.
  std::vector<std::string> features{};
};

struct ImportOptions {
  // The input is either `source`, a folder of a known layout, or the tables `edges` and `nodes`.
  io::Path source;
  std::vector<std::string> edges;  ///< Each is "[SOURCE:RELATION:TARGET=]TABLE".
  std::vector<std::string> nodes;  ///< Each is "[TYPE=]TABLE".
  /// The tables of validation edges and of test edges, in the form of `edges`.
  std::array<std::vector<std::string>, 2> held_out_edges;
  LabelKind label_kind = LabelKind::automatic;
  NodeFlags node_flags;
  EdgeFlags edge_flags;
  /// Lists of ids as "[TYPE=]TABLE", in the order of `kSplits`.
  std::array<std::vector<std::string>, 3> split_files;
  std::string split_name;  ///< It chooses among an OGB folder's splits.
  /// Whether more than a few edges may name nodes that the node table lacks.
  bool skips_dangling_edges = false;
  WriteOptions write;
};

/// Writes the graph file, and returns a report of what it holds.
std::string import_graph(const ImportOptions& options);

/// The size of a generated graph. A node's own features predict its label poorly, and those of its
/// neighbours predict it well.
struct SyntheticGraph {
  /// Whether to generate a shop's users and items. That graph has a fixed size.
  bool is_heterogeneous = false;
  std::size_t nodes = 5000;
  std::size_t edges = 40'000;  ///< Before the reverse ones are added.
  std::size_t features = 32;
  std::size_t classes = 8;
};

/// Writes a generated graph, and returns the same report as `import_graph`.
std::string generate_graph(const SyntheticGraph& shape, WriteOptions options);

/// Returns the nodes that a file lists, one a line or in a table's id column. Without `ids`, it
/// lists their numbers.
std::vector<NodeId> read_node_list(const io::Path& path, const NodeType& type,
                                   const NameIndex* ids);

/// Calls `visit(relation, source, target)` for each row of a table of pairs of the graph's nodes.
/// Each pair belongs to one of `relations`, which a column must name if there are several. `ids`
/// returns a type's ids, or nothing if they are its nodes' numbers.
void read_pairs(const io::Path& path, const Schema& schema,
                const std::vector<std::size_t>& relations,
                const std::function<std::optional<NameIndex>(std::size_t type)>& ids,
                const std::function<void(std::size_t, NodeId, NodeId)>& visit);

}  // namespace rondo::gnn
