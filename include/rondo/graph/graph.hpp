// A graph in memory, but for its features. All of it points into a `GraphFile`, and has been
// checked, so that no index in it is out of range. Of a partition, a host has every node's degrees
// and labels, but only some nodes' lists of neighbours.
#pragma once

#include <span>
#include <vector>

#include "rondo/core/range.hpp"
#include "rondo/core/ranked_set.hpp"
#include "rondo/graph/graph_file.hpp"

namespace rondo::graph {

/// A relation's edges, by their target.
struct InEdges {
  std::span<const std::uint64_t> offsets;
  std::span<const NodeId> sources;  ///< Ascending for each target.
  std::span<const std::uint32_t> out_degrees;

  // Only for a partition: where each list starts, in `sources` and on into `copies`.
  std::span<std::uint64_t> firsts{};
  std::span<const NodeId> copies{};  ///< Of other hosts' lists.
  static constexpr std::uint64_t kElsewhere = ~std::uint64_t{0};

  std::size_t degree(NodeId target) const { return offsets[target + 1] - offsets[target]; }
  bool has(NodeId target) const { return firsts.empty() || firsts[target] != kElsewhere; }
  /// For a list that this host has.
  std::span<const NodeId> of(NodeId target) const {
    const std::size_t first = firsts.empty() ? offsets[target] : firsts[target];
    return first + degree(target) <= sources.size()
               ? sources.subspan(first, degree(target))
               : copies.subspan(first - sources.size(), degree(target));
  }
  void prefetch(NodeId target) const {
    __builtin_prefetch(&offsets[target]);
    if (!firsts.empty()) __builtin_prefetch(&firsts[target]);
  }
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

  Placement placement{};
  /// Null if every host has every list.
  std::shared_ptr<class Owners> owners{};

  // Collective.
  static Graph load(GraphFile& file);
  static Graph load_without_lists(GraphFile& file);

  /// Ascending.
  std::vector<NodeId> nodes_in(Split split, std::size_t type) const;
  /// For each type, `targets` and the sources of the edges that end in them. Only the host's own
  /// targets are followed.
  std::vector<RankedSet> with_sources(const NodeLists& targets) const;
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
