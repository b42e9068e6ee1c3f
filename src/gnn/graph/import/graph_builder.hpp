// Holds a graph between its input files and its graph file. Every reader fills a `GraphBuilder`,
// and one writer stores it. Features and edges wait in scratch files, so memory follows the number
// of nodes.
#pragma once

#include <deque>
#include <functional>

#include "core/memory_budget.hpp"
#include "gnn/graph/import/feature_draft.hpp"
#include "gnn/graph/import/import.hpp"
#include "io/spool.hpp"

namespace rondo::gnn {

/// Returns the reader's current position, such as "file:line". It is called only for a message.
using Place = std::function<std::string()>;

struct NodeDraft {
  NodeType type;
  FeatureDraft features;
  std::optional<NameIndex> ids{};  ///< Absent if the ids are the nodes' numbers.
  // One class for each node, or with several labels a flag for each node and class, as in `Labels`.
  std::vector<std::uint32_t> classes{};
  std::vector<std::uint8_t> flags{};
  std::vector<Split> split{};  ///< Nodes beyond its end are in no split.

  /// Sets the number of nodes. Throws if the machine could not hold so many.
  void set_count(std::size_t count, const std::string& place);
  bool is_labelled(NodeId node) const;
  /// Puts a node in a split. Throws if it is in another split, or is to train without a label.
  void assign(NodeId node, Split to, bool has_label, const Place& place);
};

struct Edge {
  NodeId source;
  NodeId target;
};

struct EdgeDraft {
  std::string name;
  NodeDraft* source;
  NodeDraft* target;
  io::Spool<Edge> edges;
  std::size_t dangling = 0;  ///< The edges that were left out, since they name unknown nodes.
};

struct GraphBuilder {
  io::Path scratch_dir;
  std::optional<MemoryBudget> budget{};
  std::deque<NodeDraft> types{};
  std::deque<EdgeDraft> relations{};
  bool has_drawn_split = false;

  // `place` is where the name or the relation is declared.
  NodeDraft& add_type(std::string_view name, const std::string& place);
  NodeDraft& find_type(std::string_view name, const std::string& place);
  EdgeDraft& add_relation(NodeDraft& source, std::string_view name, NodeDraft& target,
                          const std::string& place);
};

/// Throws unless `text` is UTF-8, as a name in the file's metadata must be.
void require_utf8(std::string_view text, const Place& place);

// Each of these reads a folder of one layout into the builder.
void read_ogb(const io::Path& folder, const ImportOptions& options, GraphBuilder& builder);
void read_numpy_folder(const io::Path& folder, const ImportOptions& options, GraphBuilder& builder);
void read_dgl_csv(const io::Path& folder, const ImportOptions& options, GraphBuilder& builder);

/// Throws if the output's folder does not exist.
void check_output(const WriteOptions& options);
/// Writes the graph file, and returns a report of what it holds.
std::string write_graph(GraphBuilder& builder, const WriteOptions& options);

}  // namespace rondo::gnn
