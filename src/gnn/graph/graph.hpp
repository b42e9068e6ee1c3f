// A graph's structure and labels in memory, without its features. The arrays belong to a
// `GraphFile`, which must outlive the graph, and have been checked so that no index is out of
// range. With a partition, a host has every node's degrees and labels, but the neighbour lists of
// only some nodes.
#pragma once

#include <span>
#include <vector>

#include "core/ranked_set.hpp"
#include "gnn/graph/graph_file.hpp"
#include "gnn/graph/name_index.hpp"
#include "gnn/graph/periods.hpp"

namespace rondo::gnn {

/// The edges of one relation in CSR form: for each target node, its `NeighbourList`.
struct InEdges {
  Offsets offsets;
  /// The lists, end to end. Under a memory budget, only the first ones may be here.
  std::span<const std::uint32_t> words;
  std::span<const std::uint32_t> out_degrees;  ///< The out-degree of each source node.
  ListLayout layout{};
  /// The sum of the weights that leave each source, as seen from each period and then from after
  /// all of them. Only lists that are not plain have it, and only if a model has asked for it.
  MatrixView<const float> out_weights{};

  /// With a partition, this has the edge at which each target's list starts, counting through
  /// `words` and on into `copies`. It is `kElsewhere` for a list that only other hosts have.
  std::span<std::uint64_t> firsts{};
  std::span<const std::uint32_t> copies{};  ///< Copies of other hosts' lists.
  static constexpr std::uint64_t kElsewhere = ~std::uint64_t{0};

  std::size_t degree(NodeId target) const { return offsets.length(target); }
  std::uint64_t first_of(NodeId target) const {
    return firsts.empty() ? offsets.start(target) : firsts[target];
  }
  bool is_elsewhere(NodeId target) const { return !firsts.empty() && firsts[target] == kElsewhere; }
  /// Returns whether the target's list is in this host's memory.
  bool has(NodeId target) const {
    return degree(target) == 0 ||
           (!is_elsewhere(target) &&
            (first_of(target) + degree(target)) * layout.width() <= words.size() + copies.size());
  }
  /// Returns the sources of the target's list, for which `has` must be true. Its other words
  /// follow.
  std::span<const NodeId> of(NodeId target) const {
    if (degree(target) == 0) return {};
    const std::size_t first = first_of(target) * layout.width();
    return first < words.size() ? words.subspan(first, degree(target))
                                : copies.subspan(first - words.size(), degree(target));
  }
  NeighbourList list_of(NodeId target) const {
    return layout.view(of(target).data(), degree(target));
  }
  void prefetch(NodeId target) const {
    __builtin_prefetch(&offsets.low[target]);
    if (!firsts.empty()) __builtin_prefetch(&firsts[target]);
  }
};

/// The split and the labels of the nodes of one type.
struct Labels {
  /// Each node's `Split`. All nodes in a split have labels.
  std::span<const std::uint8_t> split;
  std::span<const std::uint32_t> classes;  ///< Each node's class, for a single-label type.
  std::span<const std::uint8_t> flags;     ///< 0 or 1, [nodes × classes], for a multi-label type.
  std::span<const float> values{};         ///< Each node's quantity, or NaN.
  std::span<const Time> times{};           ///< Each node's time, if the type has times.

  /// Collective. Loads and checks the labels of the type with this index.
  static Labels load(GraphFile& file, std::size_t index);
};

/// Says which of a file's edges a task loads, and what it needs to know about them.
struct EdgeSelection {
  /// Returns whether to leave an edge out of the lists and the degrees. It may be empty, and is
  /// called only on the first rank of a host.
  std::function<bool(std::size_t relation, NodeId source, NodeId target)> hides{};
  Periods periods{};  ///< Without any, the edges' times are not loaded.
  bool needs_out_weights = false;
};

struct Graph {
  Schema schema;
  std::vector<InEdges> edges;  ///< One entry for each relation.
  std::vector<Labels> labels;  ///< One entry for each node type.

  Placement placement{};
  /// Samples from other hosts' lists. It is null if every host has every list.
  std::shared_ptr<class RemoteSampler> owners{};
  /// Reads the lists that are only on disk. It is null if there are none.
  std::shared_ptr<class DiskLists> disk_lists{};

  EdgeSelection selection{};

  /// Collective. Loads the degrees, the labels and this host's neighbour lists.
  static Graph load(GraphFile& file, EdgeSelection selection = {});
  /// Collective. Loads only the degrees and the labels.
  static Graph load_without_lists(GraphFile& file, EdgeSelection selection = {});

  /// Returns the number of a relation's edges that end in this host's nodes.
  std::size_t count_own_edges(std::size_t relation) const;
  /// Collective. Calls `store` on the host's first rank with each of the host's lists, which it
  /// must pack end to end, and sets `InEdges::firsts` to match.
  void read_own_lists(GraphFile& file, std::size_t relation,
                      const std::function<void(const NeighbourList&)>& store);
  /// Calls `visit` for each of the host's own lists, from memory or from disk, in any order.
  void for_each_own_list(std::size_t relation, const EdgeVisitor& visit) const;

  /// Returns the period from which a node is predicted.
  std::size_t period_of(std::size_t type, NodeId node) const {
    return labels[type].times.empty() || selection.periods.empty()
               ? Periods::kAfterAll
               : selection.periods.of(labels[type].times[node]);
  }

  std::vector<const InEdges*> relations_into(std::size_t type) const;
  /// Returns the largest in-degree of any node, summed over the relations.
  std::size_t largest_degree() const;
  /// Returns the nodes of a type that are in a split, ascending.
  std::vector<NodeId> nodes_in(Split split, std::size_t type) const;
  /// Returns the number of nodes of a type that this host owns.
  std::size_t count_own_nodes(std::size_t type) const;
  /// Returns, for each type, the set of `targets` and their in-neighbours. Only the edges into this
  /// host's own targets are followed, and only in the relations that `follows` accepts.
  std::vector<RankedSet> with_sources(const NodeLists& targets,
                                      const std::function<bool(std::size_t)>& follows = {}) const;
};

/// The ids that the user gave to the nodes of one type.
class NodeNames {
 public:
  /// Collective. Loads the ids into the host's shared memory.
  NodeNames(GraphFile& file, std::size_t type);

  std::string operator[](NodeId node) const;
  /// Returns an index of all ids, or nothing if they are the nodes' numbers.
  std::optional<NameIndex> index() const;
  std::size_t bytes() const { return offsets_.size_bytes() + text_.size(); }

 private:
  std::span<const std::uint64_t> offsets_;
  std::span<const std::uint8_t> text_;
};

}  // namespace rondo::gnn
