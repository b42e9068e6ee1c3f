// Holds a graph between its input files and its graph file. Every reader fills a `GraphBuilder`,
// and one writer stores it. Features and edges wait in scratch files, so memory follows the number
// of nodes.
#pragma once

#include <deque>
#include <functional>
#include <limits>

#include "core/memory_budget.hpp"
#include "gnn/graph/import/feature_draft.hpp"
#include "gnn/graph/import/import.hpp"
#include "io/spool.hpp"

namespace rondo::gnn {

/// Returns the reader's current position, such as "file:line". It is called only for a message.
using Place = std::function<std::string()>;

/// A time below this is a count, such as a year or a step, and not seconds since 1970.
inline constexpr double kMostSteps = 1e5;

struct EdgeDraft;

struct NodeDraft {
  NodeType type;
  FeatureDraft features;
  std::optional<NameIndex> ids{};  ///< Absent if the ids are the nodes' numbers.
  // One class for each node, or with several labels a flag for each node and class, as in `Labels`.
  std::vector<std::uint32_t> classes{};
  std::vector<std::uint8_t> flags{};
  std::vector<float> values{};  ///< Each node's label if that is a quantity, or NaN.
  std::vector<Split> split{};   ///< Nodes beyond its end are in no split.
  std::vector<double> times{};  ///< Each node's time in seconds, if the type has times.
  LabelKind label_kind = LabelKind::automatic;
  /// For edge rows, this has the ends of each, in order.
  std::shared_ptr<const EdgeDraft> rows{};

  /// Returns a node's id, or its number.
  std::string id_of(NodeId node) const {
    return ids ? std::string((*ids)[node]) : std::to_string(node);
  }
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

struct EdgeValues {
  double time;  ///< In seconds, or NaN if it is unknown.
  float weight;
  std::uint32_t kind;  ///< It numbers the edge's value in a column of relations.
};

struct EdgeDraft {
  std::string name;
  NodeDraft* source;
  NodeDraft* target;
  io::Spool<Edge> edges;
  std::size_t dangling = 0;  ///< The edges that were left out, since they name unknown nodes.
  Role role = Role::edges;
  bool has_weights = false;
  bool has_times = false;
  /// It has an entry for each edge if they have weights or times.
  std::optional<io::Spool<EdgeValues>> values{};
  std::array<std::vector<Edge>, 2> held_out{};  ///< The validation and test edges among `edges`.

  /// Calls `visit(edge, values)` for each edge in order.
  template <class Visit>
  void for_each(const Visit& visit) const {
    std::vector<EdgeValues> chunk;
    std::size_t first = 0;
    edges.for_each_chunk([&](std::span<const Edge> ends) {
      if (values)
        values->read(Range{0, ends.size()}.moved_by(std::exchange(first, first + ends.size())),
                     chunk);
      for (std::size_t i = 0; i < ends.size(); ++i)
        visit(ends[i], values ? chunk[i] : EdgeValues{0, 1, 0});
    });
  }
};

struct GraphBuilder {
  io::Path scratch_dir;
  std::optional<MemoryBudget> budget{};
  std::deque<NodeDraft> types{};
  std::deque<EdgeDraft> relations{};
  bool has_drawn_split = false;
  LabelKind label_kind = LabelKind::automatic;
  // These are the bounds of all times, in seconds.
  double earliest = std::numeric_limits<double>::infinity();
  double latest = -std::numeric_limits<double>::infinity();

  /// Whether some time is a small number, one between those and the year 1973, or a later one.
  std::array<bool, 3> has_time_of_size{};

  void note_time(double seconds) {
    earliest = std::min(earliest, seconds);
    latest = std::max(latest, seconds);
    if (seconds > 0) has_time_of_size[seconds < kMostSteps ? 0 : seconds < 1e8 ? 1 : 2] = true;
  }
  /// Throws if the times cannot all be on one clock.
  TimeScale time_scale() const;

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
