// The description of a graph without its contents: its node types, its relations (edge types) and
// their sizes. Graph files and models both store one.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/arrays.hpp"

namespace rondo::gnn {

/// A node's number within its type, from 0.
using NodeId = std::uint32_t;

/// A time as a graph stores it, in the units of its `TimeScale`.
using Time = std::uint32_t;
inline constexpr Time kEndOfTime = ~Time{0};

/// One list of nodes for each node type, as views or as owned vectors.
using NodeLists = std::vector<std::span<const NodeId>>;
using NodeVectors = std::vector<std::vector<NodeId>>;

inline constexpr std::size_t kMaxNodes = (std::size_t{1} << 31U) - 1;  ///< The limit for one type.
inline constexpr std::size_t kMaxFeatures = std::size_t{1} << 20U;
inline constexpr std::size_t kMaxClasses = 65'536;
inline constexpr std::size_t kMaxTypes = 256;
inline constexpr std::size_t kMaxRelations = 1024;
/// The weights of a list must add up within a float's range.
inline constexpr float kMaxWeight = 1e28F;

/// These are the default names in a graph with one node type and one relation.
inline constexpr std::string_view kOnlyType = "node";
inline constexpr std::string_view kOnlyRelation = "edge";

enum class Split : std::uint8_t { none, train, valid, test };
inline constexpr std::array kSplits{Split::train, Split::valid, Split::test};
std::string_view name_of(Split split);

// These mark an unlabelled node, in single-label and in multi-label types.
inline constexpr std::uint32_t kNoClass = ~std::uint32_t{0};
inline constexpr std::uint8_t kNoFlag = 255;

/// Describes labels that are quantities, by their moments among the training nodes.
struct Quantity {
  double mean = 0;
  double deviation = 1;
};

/// The nodes of one type. An edge table with labels or features is stored as a type too, whose
/// nodes are its rows. Such edge rows are thus split, encoded, partitioned and predicted as nodes
/// are.
struct NodeType {
  std::string name;
  std::size_t nodes = 0;
  std::size_t features = 0;          ///< How many a model gets, once the columns are encoded.
  std::vector<std::string> classes;  ///< The names of the classes, if its labels are classes.
  bool multi_label = false;
  std::array<std::size_t, 3> split_sizes{};  ///< The node counts, in the order of `kSplits`.
  /// A digest of the user's node ids, in order. It is empty if the ids are the nodes' numbers.
  std::string ids_digest;
  /// A digest of the names of the columns of numbers, in order. It is empty if they had no names.
  std::string columns_digest;
  std::optional<Quantity> quantity{};  ///< It is set if its labels are quantities.
  bool has_times = false;
  bool holds_edges = false;  ///< Whether its nodes are edge rows.

  std::size_t size_of(Split split) const { return split_sizes.at(static_cast<int>(split) - 1); }
  bool has_labels() const { return !classes.empty() || quantity; }
  bool is_predicted() const { return has_labels() && size_of(Split::train) > 0; }
  /// Returns the number of logits that predict a label.
  std::size_t outputs() const { return quantity ? 1 : classes.size(); }
};

/// Returns the value of a name that spells true or false, as a word or as 1 or 0.
std::optional<std::int64_t> truth_value(std::string_view name);

/// Returns the names of a graph's classes, with true and false spelled as a model spells them.
/// Import calls those 1 and 0 only in a graph that has no other class.
std::vector<std::string> spell_classes_as_in(const NodeType& model, const NodeType& given);

/// Says whether a relation holds the user's edges, or ties edge rows to the nodes at their ends.
enum class Role { edges, source_to_row, target_to_row, row_to_source, row_to_target };

struct Relation {
  std::string name;
  // Edges run from nodes of type `source` to nodes of type `target`.
  std::size_t source = 0;
  std::size_t target = 0;
  std::size_t edges = 0;
  Role role = Role::edges;
  /// Whether each edge is stored with a weight. Otherwise a weight of n is n copies of the edge.
  bool has_weights = false;
  bool has_weight_column = false;  ///< Whether the weights are the user's, and not counts.
  bool has_times = false;
  /// The numbers of validation and test edges that the user has listed. They are among `edges`.
  std::array<std::size_t, 2> held_out{};

  bool leads_to_rows() const { return role == Role::source_to_row || role == Role::target_to_row; }
  bool leads_from_rows() const { return role != Role::edges && !leads_to_rows(); }
};

/// Relates stored times to seconds since 1970.
struct TimeScale {
  double origin = 0;
  double unit = 1;

  /// Returns the scale with the finest unit, of a second or more, that covers these times.
  static TimeScale covering(double earliest, double latest);
  /// Clamps to the times that can be stored. NaN, which is an unknown time, becomes the last one.
  Time stored(double seconds) const;
  double seconds(Time time) const { return origin + unit * time; }
};

/// Says how link prediction holds edges out, where the user has listed none.
struct LinkShares {
  std::uint64_t seed = 0;
  double valid = 0.05;
  double test = 0.1;

  bool operator==(const LinkShares&) const = default;
};

struct Schema {
  std::vector<NodeType> types;  ///< Sorted by name, with the types of edge rows last.
  /// Sorted by source, name and target, with the relations of edge rows last.
  std::vector<Relation> relations;
  bool undirected = false;  ///< Whether the import added the reverse edges.
  TimeScale time_scale{};
  LinkShares link_shares{};

  static Schema from_json(const io::Json& json);
  io::Json to_json() const;
  /// Reads the schema of a stored file. Throws unless it is consistent and within the limits.
  static Schema load(const io::ArraySource& source);

  // These three leave edge rows and their relations out.
  std::size_t node_types() const;
  std::size_t edge_relations() const;
  bool is_homogeneous() const { return node_types() == 1 && edge_relations() == 1; }

  /// Returns whether the one relation lists each edge in both directions.
  bool is_symmetric() const { return undirected && is_homogeneous(); }
  bool predicts_edges() const;
  /// Returns the relation that this one reverses, as rev_NAME does NAME.
  std::optional<std::size_t> reversed_by(std::size_t relation) const;
  /// Returns the types of the sources and the targets of a type of edge rows.
  std::array<std::size_t, 2> ends_of(std::size_t row_type) const;
  std::size_t total_nodes() const { return first_nodes().back(); }
  std::size_t total_edges() const;
  /// Returns the number of nodes of all types in a split.
  std::size_t size_of(Split split) const;
  /// Numbers the nodes of all types in one sequence, and returns each type's first number, followed
  /// by the total.
  std::vector<std::size_t> first_nodes() const;
  /// Returns a name such as "user:clicks:item".
  std::string full_name(const Relation& relation) const;
  /// Returns the index of the type with this name, or throws.
  std::size_t find_type(std::string_view name) const;

  /// Returns the relations that are called NAME or SOURCE:NAME:TARGET. Throws if there is none,
  /// with `flag` at the start of the message.
  std::vector<std::size_t> find_relations(std::string_view name, std::string_view flag) const;

  /// Returns a vector with `make(type)` for the index of each type.
  template <class Make>
  auto per_type(const Make& make) const {
    std::vector<std::invoke_result_t<Make, std::size_t>> values;
    for (std::size_t type = 0; type < types.size(); ++type) values.push_back(make(type));
    return values;
  }
};

/// Warns if over 5% of the `total` nodes to predict have no incoming edge, which suggests that
/// reverse edges are missing. `nodes` names them in the message.
void warn_if_few_in_edges(const Schema& schema, std::size_t unreached, std::size_t total,
                          std::string_view nodes);

// These return the names of a graph file's arrays (docs/formats.md).
std::string node_array(std::size_t type, std::string_view name);
std::string edge_array(std::size_t relation, std::string_view name);
/// Returns whether an array holds features or neighbour lists, which a partition divides among its
/// parts. All other arrays have only a few bytes for each node.
inline bool is_bulk_array(std::string_view name) {
  return name.find("/feature") < name.size() || name.find("/text") < name.size() ||
         name.ends_with("/sources") || name.ends_with("/weights") ||
         (name.starts_with("edges/") && name.ends_with("/times"));
}

}  // namespace rondo::gnn
