// What a graph consists of, without its contents. A graph file and a model both store one.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/arrays.hpp"

namespace rondo::gnn {

/// A node's number within its type, from 0.
using NodeId = std::uint32_t;

/// A list of nodes for each type.
using NodeLists = std::vector<std::span<const NodeId>>;
using NodeVectors = std::vector<std::vector<NodeId>>;

inline constexpr std::size_t kMaxNodes = (std::size_t{1} << 31U) - 1;  ///< In a type.
inline constexpr std::size_t kMaxFeatures = std::size_t{1} << 20U;
inline constexpr std::size_t kMaxClasses = 65'536;
inline constexpr std::size_t kMaxTypes = 256;
inline constexpr std::size_t kMaxRelations = 1024;

/// The names in a graph of one node type and one relation.
inline constexpr std::string_view kOnlyType = "node";
inline constexpr std::string_view kOnlyRelation = "edge";

enum class Split : std::uint8_t { none, train, valid, test };
inline constexpr std::array kSplits{Split::train, Split::valid, Split::test};
std::string_view name_of(Split split);

// The labels of a node that has none.
inline constexpr std::uint32_t kNoClass = ~std::uint32_t{0};
inline constexpr std::uint8_t kNoFlag = 255;

struct NodeType {
  std::string name;
  std::size_t nodes = 0;
  std::size_t features = 0;
  std::vector<std::string> classes;  ///< None if the type has no labels.
  bool multi_label = false;
  std::array<std::size_t, 3> split_sizes{};
  /// Of the user's ids, in order. Empty if those are the nodes' numbers.
  std::string ids_digest;
  /// Of the names of the feature columns, in order. Empty if they had none.
  std::string columns_digest;

  std::size_t size_of(Split split) const { return split_sizes.at(static_cast<int>(split) - 1); }
  bool has_labels() const { return !classes.empty(); }
};

struct Relation {
  std::string name;
  // Edges run from nodes of one type to nodes of another.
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
  /// Throws unless it is consistent and within the limits.
  static Schema load(const io::ArraySource& source);

  bool is_homogeneous() const { return types.size() == 1 && relations.size() == 1; }
  /// Over all types.
  std::size_t size_of(Split split) const;
  /// With all nodes numbered in one sequence: each type's first, and then the count.
  std::vector<std::size_t> first_nodes() const;
  /// "user:clicks:item"
  std::string full_name(const Relation& relation) const;
  /// Throws unless there is such a type.
  std::size_t find_type(std::string_view name) const;
};

/// Warns if no edge leads to many of some nodes to predict, which suggests missing reverse edges.
void warn_of_unreached(const Schema& schema, std::size_t unreached, std::size_t total,
                       std::string_view nodes);

// The names of a graph file's arrays (docs/formats.md).
std::string node_array(std::size_t type, std::string_view name);
std::string edge_array(std::size_t relation, std::string_view name);
/// Features and lists of neighbours, as against the arrays with a few bytes a node.
inline bool is_bulk_array(std::string_view name) {
  return name.ends_with("/features") || name.ends_with("/sources");
}

}  // namespace rondo::gnn
