#include "gnn/graph/partition/flat_graph.hpp"

#include "core/error.hpp"

namespace rondo::gnn {
namespace {

/// The lists are built in memory about this many entries at a time, with one pass over the graph
/// file for each such window.
constexpr std::size_t kWindowEntries = std::size_t{1} << 26U;

/// Calls `visit(node, neighbour)` for each entry of the flat graph.
template <class Visit>
void for_each_entry(GraphFile& file, const Graph& graph, const Visit& visit) {
  const std::vector<std::size_t> firsts = graph.schema.first_nodes();
  for (std::size_t r = 0; r < graph.edges.size(); ++r) {
    const auto source_base = static_cast<NodeId>(firsts[graph.schema.relations[r].source]);
    const auto target_base = static_cast<NodeId>(firsts[graph.schema.relations[r].target]);
    file.read_lists(r, [&](NodeId target, std::span<const NodeId> sources) {
      for (const NodeId source : sources) visit(target_base + target, source_base + source);
      if (graph.schema.undirected) return;
      for (const NodeId source : sources) visit(source_base + source, target_base + target);
    });
  }
}

}  // namespace

FlatGraph::FlatGraph(GraphFile& file, const Graph& graph, const io::Path& scratch_dir)
    : neighbours_(scratch_dir) {
  const std::vector<std::size_t> firsts = graph.schema.first_nodes();
  if (firsts.back() > kMaxNodes)
    throw bad_input("{}: has more than {} nodes in all", file.name(), kMaxNodes);
  degrees_.resize(firsts.back());
  in_degrees_.resize(firsts.back());
  is_training_.resize(firsts.back());
  for (std::size_t type = 0; type < graph.labels.size(); ++type) {
    for (const NodeId node : graph.nodes_in(Split::train, type))
      is_training_[firsts[type] + node] = true;
  }
  for (std::size_t r = 0; r < graph.edges.size(); ++r) {
    const std::size_t type = graph.schema.relations[r].target;
    for (NodeId node = 0; node < graph.schema.types[type].nodes; ++node) {
      in_degrees_[firsts[type] + node] += static_cast<std::uint32_t>(graph.edges[r].degree(node));
    }
  }
  for (NodeId node = 0; node < nodes(); ++node) total_load_ += load_of(node);
  // Such a file already has the flat graph's lists, in the right order.
  if (graph.schema.is_symmetric() && graph.edges.size() == 1 && !graph.placement.is_partitioned()) {
    degrees_ = in_degrees_;
    file.read_lists(0,
                    [&](NodeId, std::span<const NodeId> sources) { neighbours_.append(sources); });
  } else {
    gather_lists(file, graph);
  }
}

void FlatGraph::gather_lists(GraphFile& file, const Graph& graph) {
  for_each_entry(file, graph, [&](NodeId node, NodeId) {
    if (++degrees_[node] > kMaxNodes)
      throw bad_input("{}: a node has more than {} edges", file.name(), kMaxNodes);
  });

  Buffer<NodeId> entries;
  for (Range window; window.end < nodes();) {
    std::vector<std::size_t> ends;  // Where each list's next entry goes.
    std::size_t size = 0;
    for (window.begin = window.end; window.end < nodes() && size < kWindowEntries; ++window.end) {
      ends.push_back(std::exchange(size, size + degrees_[window.end]));
    }
    entries.reset(size);
    for_each_entry(file, graph, [&](NodeId node, NodeId neighbour) {
      if (window.contains(node)) entries[ends[node - window.begin]++] = neighbour;
    });
    neighbours_.append(entries.span());
  }
}

void FlatGraph::sweep(const ListVisitor& visit) const {
  constexpr std::size_t chunk_entries = 1U << 18U;
  std::vector<NodeId> chunk;
  for (std::size_t node = 0, first = 0; node < nodes(); first += chunk.size()) {
    std::size_t end = node;
    std::size_t size = 0;
    while (end < nodes() && size < chunk_entries) size += degrees_[end++];
    chunk.resize(size);
    neighbours_.read(first, chunk);
    for (const NodeId* list = chunk.data(); node < end; list += degrees_[node++]) {
      visit(static_cast<NodeId>(node), {list, degrees_[node]});
    }
  }
}

}  // namespace rondo::gnn
