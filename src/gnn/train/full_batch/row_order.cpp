#include "gnn/train/full_batch/row_order.hpp"

#include "core/error.hpp"
#include "gnn/graph/clusters.hpp"

namespace rondo::gnn {
namespace {

/// The largest cluster. With rows of 256 floats, it takes 4 MiB.
constexpr std::size_t kClusterNodes = 4096;

/// Calls `visit` with each node for which `takes(type, node)` holds, and its in-neighbours over all
/// relations. The nodes of all types are numbered in one sequence.
template <class Takes>
void sweep_in_memory(const Graph& graph, const Takes& takes, const ListVisitor& visit) {
  const std::vector<std::size_t> firsts = graph.schema.first_nodes();
  std::vector<NodeId> neighbours;
  for (std::size_t type = 0; type < graph.schema.types.size(); ++type) {
    for (NodeId node = 0; node < graph.schema.types[type].nodes; ++node) {
      if (!takes(type, node)) continue;
      neighbours.clear();
      for (std::size_t r = 0; r < graph.edges.size(); ++r) {
        if (graph.schema.relations[r].target != type) continue;
        const auto base = static_cast<NodeId>(firsts[graph.schema.relations[r].source]);
        for (const NodeId source : graph.edges[r].of(node)) neighbours.push_back(base + source);
      }
      visit(static_cast<NodeId>(firsts[type] + node), neighbours);
    }
  }
}

}  // namespace

std::vector<NodeId> RowOrder::assign_clusters(const comm::Communicator& world, const Graph& graph) {
  const Placement& placement = graph.placement;
  for (std::size_t type = 0; type < placement.parts.size(); ++type) {
    for (NodeId node = 0; node < placement.parts[type].size(); ++node)
      ranks_[firsts_[type] + node] = placement.rank_of(type, node);
  }
  const auto takes = [&](std::size_t type, NodeId node) {
    return !placement.is_partitioned() || rank_of(type, node) == world.rank();
  };
  const ListSweep sweep = [&](const ListVisitor& visit) { sweep_in_memory(graph, takes, visit); };
  const std::vector<std::uint32_t> clusters =
      find_clusters(ranks_.size(), sweep, kClusterNodes, Random(0));

  std::vector<NodeId> order;
  std::vector<std::uint32_t> work(ranks_.size());
  std::size_t total = 0;
  sweep([&](NodeId node, std::span<const NodeId> neighbours) {
    // A node's matrix products cost about as much as summing over this many edges.
    constexpr std::size_t edges_per_node = 32;
    total += work[order.emplace_back(node)] =
        static_cast<std::uint32_t>(edges_per_node + neighbours.size());
  });
  std::ranges::stable_sort(order, {}, [&](NodeId node) { return clusters[node]; });
  if (placement.is_partitioned()) return order;
  for (std::size_t before = 0; const NodeId node : order) {
    ranks_[node] = static_cast<int>(multiply_divide(before, world.size(), total));
    before += work[node];
  }
  std::erase_if(order, [&](NodeId node) { return ranks_[node] != world.rank(); });
  return order;
}

RowOrder::RowOrder(const comm::Cluster& cluster, const Graph& graph, std::size_t layers)
    : firsts_(graph.schema.first_nodes()), nodes_(graph.schema.types.size()), counts_(layers + 1) {
  if (firsts_.back() > kMaxNodes) throw bad_input("--full-batch takes at most {} nodes", kMaxNodes);
  constexpr std::uint32_t unplaced = ~std::uint32_t{0};
  ranks_.resize(firsts_.back());
  rows_.assign(firsts_.back(), unplaced);
  const std::vector<NodeId> order = assign_clusters(cluster.world, graph);

  std::vector<RankedSet> needed;
  for (std::size_t type = 0; type < nodes_.size(); ++type) {
    needed.emplace_back(graph.schema.types[type].nodes).insert(graph.nodes_in(Split::train, type));
  }
  for (std::size_t stage = layers + 1; stage-- > 0;) {
    for (const NodeId flat : order) {
      const std::size_t type = std::ranges::upper_bound(firsts_, flat) - firsts_.begin() - 1;
      const auto node = static_cast<NodeId>(flat - firsts_[type]);
      if (rows_[flat] != unplaced || !needed[type].contains(node)) continue;
      rows_[flat] = static_cast<std::uint32_t>(nodes_[type].size());
      nodes_[type].push_back(node);
    }
    for (const std::vector<NodeId>& of_type : nodes_) counts_[stage].push_back(of_type.size());
    if (stage == 0) break;
    needed = graph.with_sources({nodes_.begin(), nodes_.end()});
    for (RankedSet& set : needed) cluster.world.bit_or(set.words());
  }
}

}  // namespace rondo::gnn
