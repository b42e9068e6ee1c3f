// A graph in memory, but for its features. All of it points into a `GraphFile`, and has been
// checked, so that no index in it is out of range. Of a partition, a host has every node's degrees
// and labels, but only some nodes' lists of neighbours.
#pragma once

#include <span>
#include <vector>

#include "core/range.hpp"
#include "core/ranked_set.hpp"
#include "gnn/graph/graph_file.hpp"

namespace rondo::gnn {

/// A relation's edges, by their target.
struct InEdges {
  Offsets offsets;
  /// Ascending for each target. Under a memory budget, it may have only the first lists.
  std::span<const NodeId> sources;
  std::span<const std::uint32_t> out_degrees;

  // Only for a partition: where each list starts, in `sources` and on into `copies`.
  std::span<std::uint64_t> firsts{};
  std::span<const NodeId> copies{};  ///< Of other hosts' lists.
  static constexpr std::uint64_t kElsewhere = ~std::uint64_t{0};

  std::size_t degree(NodeId target) const { return offsets.length(target); }
  std::uint64_t first_of(NodeId target) const {
    return firsts.empty() ? offsets.start(target) : firsts[target];
  }
  bool is_elsewhere(NodeId target) const { return !firsts.empty() && firsts[target] == kElsewhere; }
  /// In this host's memory.
  bool has(NodeId target) const {
    return degree(target) == 0 || (!is_elsewhere(target) && first_of(target) + degree(target) <=
                                                                sources.size() + copies.size());
  }
  /// For a list that it `has`.
  std::span<const NodeId> of(NodeId target) const {
    if (degree(target) == 0) return {};
    const std::size_t first = first_of(target);
    return first < sources.size() ? sources.subspan(first, degree(target))
                                  : copies.subspan(first - sources.size(), degree(target));
  }
  void prefetch(NodeId target) const {
    __builtin_prefetch(&offsets.low[target]);
    if (!firsts.empty()) __builtin_prefetch(&firsts[target]);
  }
};

struct Labels {
  std::span<const std::uint8_t> split;     ///< A `Split` a node. Those in one have labels.
  std::span<const std::uint32_t> classes;  ///< One a node,
  std::span<const std::uint8_t> flags;     ///< or, for several labels, [nodes × classes].

  /// Collective. Those of one type.
  static Labels load(GraphFile& file, std::size_t index);
};

struct Graph {
  Schema schema;
  std::vector<InEdges> edges;  ///< By relation.
  std::vector<Labels> labels;  ///< By type.

  Placement placement{};
  /// Null if every host has every list.
  std::shared_ptr<class Owners> owners{};
  /// Null if no list is only on disk.
  std::shared_ptr<class DiskLists> disk_lists{};

  // Collective.
  static Graph load(GraphFile& file);
  static Graph load_without_lists(GraphFile& file);

  // The steps of loading lists, wherever they go.
  std::size_t count_own_edges(std::size_t relation) const;
  /// Collective. Passes the host's lists to its first rank, to be stored end to end.
  void read_own_lists(GraphFile& file, std::size_t relation,
                      const std::function<void(std::span<const NodeId>)>& store);

  std::vector<const InEdges*> relations_into(std::size_t type) const;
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
  std::size_t bytes() const { return offsets_.size_bytes() + text_.size(); }

 private:
  std::span<const std::uint64_t> offsets_;
  std::span<const std::uint8_t> text_;
};

}  // namespace rondo::gnn
