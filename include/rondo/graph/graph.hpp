// A whole graph in memory, but for its features. All of it points into a `GraphFile`, and has been
// checked, so that no index in it is out of range.
#pragma once

#include <span>
#include <vector>

#include "rondo/core/range.hpp"
#include "rondo/graph/graph_file.hpp"

namespace rondo::graph {

/// A relation's edges, by their target.
struct InEdges {
  std::span<const std::uint64_t> offsets;
  std::span<const NodeId> sources;  ///< Ascending for each target.
  std::span<const std::uint32_t> out_degrees;

  Range of(NodeId target) const { return {offsets[target], offsets[target + 1]}; }
};

struct Labels {
  std::span<const std::uint8_t> split;     ///< A `Split` a node. Those in one have labels.
  std::span<const std::uint32_t> classes;  ///< One a node,
  std::span<const std::uint8_t> flags;     ///< or, for several labels, [nodes × classes].
};

struct Graph {
  Schema schema;
  std::vector<InEdges> edges;  ///< By relation.
  std::vector<Labels> labels;  ///< By type.

  /// Collective.
  static Graph load(GraphFile& file);

  /// Ascending.
  std::vector<NodeId> nodes_in(Split split, std::size_t type) const;
};

/// The ids that the user gave to the nodes of one type.
class NodeNames {
 public:
  /// Collective.
  NodeNames(GraphFile& file, std::size_t type);

  std::string operator[](NodeId node) const;

 private:
  std::span<const std::uint64_t> offsets_;
  std::span<const std::uint8_t> text_;
};

}  // namespace rondo::graph
