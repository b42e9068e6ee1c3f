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

/// One list of nodes for each node type, as views or as owned vectors.
using NodeLists = std::vector<std::span<const NodeId>>;
using NodeVectors = std::vector<std::vector<NodeId>>;

inline constexpr std::size_t kMaxNodes = (std::size_t{1} << 31U) - 1;  ///< The limit for one type.
inline constexpr std::size_t kMaxFeatures = std::size_t{1} << 20U;
inline constexpr std::size_t kMaxClasses = 65'536;
inline constexpr std::size_t kMaxTypes = 256;
inline constexpr std::size_t kMaxRelations = 1024;

/// These are the default names in a graph with one node type and one relation.
inline constexpr std::string_view kOnlyType = "node";
inline constexpr std::string_view kOnlyRelation = "edge";

enum class Split : std::uint8_t { none, train, valid, test };
inline constexpr std::array kSplits{Split::train, Split::valid, Split::test};
std::string_view name_of(Split split);

// These mark an unlabelled node, in single-label and in multi-label types.
inline constexpr std::uint32_t kNoClass = ~std::uint32_t{0};
inline constexpr std::uint8_t kNoFlag = 255;

struct NodeType {
  std::string name;
  std::size_t nodes = 0;
  std::size_t features = 0;          ///< How many a model gets, once the columns are encoded.
  std::vector<std::string> classes;  ///< The names of the classes; empty if it has no labels.
  bool multi_label = false;
  std::array<std::size_t, 3> split_sizes{};  ///< The node counts, in the order of `kSplits`.
  /// A digest of the user's node ids, in order. It is empty if the ids are the nodes' numbers.
  std::string ids_digest;
  /// A digest of the names of the columns of numbers, in order. It is empty if they had no names.
  std::string columns_digest;

  std::size_t size_of(Split split) const { return split_sizes.at(static_cast<int>(split) - 1); }
  bool has_labels() const { return !classes.empty(); }
};

/// Returns the value of a name that spells true or false, as a word or as 1 or 0.
std::optional<std::int64_t> truth_value(std::string_view name);

/// Returns the names of a graph's classes, with true and false spelled as a model spells them.
/// Import calls those 1 and 0 only in a graph that has no other class.
std::vector<std::string> spell_classes_as_in(const NodeType& model, const NodeType& given);

struct Relation {
  std::string name;
  // Edges run from nodes of type `source` to nodes of type `target`.
  std::size_t source = 0;
  std::size_t target = 0;
  std::size_t edges = 0;
};

struct Schema {
  std::vector<NodeType> types;      ///< Sorted by name.
  std::vector<Relation> relations;  ///< Sorted by source, name and target.
  bool undirected = false;          ///< Whether the import added the reverse edges.

  static Schema from_json(const io::Json& json);
  io::Json to_json() const;
  /// Reads the schema of a stored file. Throws unless it is consistent and within the limits.
  static Schema load(const io::ArraySource& source);

  bool is_homogeneous() const { return types.size() == 1 && relations.size() == 1; }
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
         name.ends_with("/sources");
}

}  // namespace rondo::gnn
