#include "gnn/graph/partition/methods.hpp"

#include <limits>

#include <metis.h>

#include "core/error.hpp"
#include "core/machine.hpp"

namespace rondo::gnn {
namespace {

/// METIS's input: a symmetric graph without loops, whose repeated edges are one with a weight.
class WeightedGraph {
 public:
  /// Loads are scaled so that their sums fit METIS's integers. A kind that is all zero is left out.
  explicit WeightedGraph(const Load& total) : total_(total) {}

  /// Sorts `neighbours`.
  void add_node(const Load& load, std::span<NodeId> neighbours) {
    const std::size_t self = starts_.size() - 1;
    std::ranges::sort(neighbours);
    for (std::size_t i = 0; i < neighbours.size(); ++i) {
      if (neighbours[i] == self) continue;
      if (i == 0 || neighbours[i] != neighbours[i - 1]) {
        neighbours_.push_back(static_cast<idx_t>(neighbours[i]));
        weights_.push_back(0);
      }
      ++weights_.back();
    }
    starts_.push_back(static_cast<idx_t>(neighbours_.size()));
    for (std::size_t kind = 0; kind < load.size(); ++kind) {
      if (total_[kind] > 0)
        loads_.push_back(static_cast<idx_t>(load[kind] / ceil_div(total_[kind], kMostTotal)));
    }
  }

  std::vector<PartId> split(std::size_t parts, const Random& random) {
    auto nodes = static_cast<idx_t>(starts_.size() - 1);
    auto part_count = static_cast<idx_t>(parts);
    std::vector<idx_t> result(nodes);
    // METIS fails on one part, and on about as many parts as nodes, where any split will do.
    if (parts == 1 || nodes < 4 * part_count) {
      for (idx_t node = 0; node < nodes; ++node) result[node] = node % part_count;
      return {result.begin(), result.end()};
    }
    auto kinds = static_cast<idx_t>(loads_.size() / result.size());
    std::vector<real_t> imbalance(kinds, static_cast<real_t>(kImbalance));
    std::array<idx_t, METIS_NOPTIONS> options{};
    METIS_SetDefaultOptions(options.data());
    options[METIS_OPTION_SEED] = static_cast<idx_t>(random.below(0, kMostTotal));
    idx_t cut = 0;
    const int status = METIS_PartGraphKway(
        &nodes, &kinds, starts_.data(), neighbours_.data(), loads_.data(), nullptr, weights_.data(),
        &part_count, nullptr, imbalance.data(), options.data(), &cut, result.data());
    if (status != METIS_OK) {
      throw failure("METIS {}; try --method stream",
                    status == METIS_ERROR_MEMORY ? "ran out of memory" : "failed");
    }
    return {result.begin(), result.end()};
  }

 private:
  static constexpr std::size_t kMostTotal = std::size_t{1} << 30U;

  Load total_;
  std::vector<idx_t> starts_{0};
  std::vector<idx_t> neighbours_;
  std::vector<idx_t> weights_;
  std::vector<idx_t> loads_;
};

using Link = std::pair<std::uint32_t, std::uint32_t>;

/// The edges between clusters, or a fair sample of them, in both directions and sorted.
std::vector<Link> sample_links(const FlatGraph& graph, const std::vector<std::uint32_t>& clusters,
                               const Random& random) {
  constexpr std::size_t most_links = std::size_t{1} << 21U;
  std::vector<Link> links;
  std::size_t seen = 0;
  graph.sweep([&](NodeId node, std::span<const NodeId> neighbours) {
    for (const NodeId other : neighbours) {
      if (other <= node || clusters[other] == clusters[node]) continue;
      const std::size_t place = ++seen <= most_links ? links.size() : random.below(seen, seen);
      if (seen <= most_links) links.emplace_back();
      if (place < most_links) links[place] = {clusters[node], clusters[other]};
    }
  });
  for (std::size_t i = links.size(); i-- > 0;) links.emplace_back(links[i].second, links[i].first);
  std::ranges::sort(links);
  return links;
}

/// Numbers the clusters from 0, those with links first and in their order. The others, which cost
/// nothing wherever they go, are packed together up to `most_nodes`. Returns the count.
std::size_t renumber(std::vector<std::uint32_t>& clusters, std::vector<Link>& links,
                     std::size_t most_nodes) {
  constexpr std::uint32_t unset = ~std::uint32_t{0};
  std::vector<std::uint32_t> numbers(clusters.size(), unset);
  std::uint32_t count = 0;
  for (const Link& link : links) {
    if (numbers[link.first] == unset) numbers[link.first] = count++;
  }
  for (Link& link : links) link = {numbers[link.first], numbers[link.second]};

  std::vector<std::uint32_t> sizes(clusters.size());
  for (const std::uint32_t cluster : clusters) ++sizes[cluster];
  for (std::size_t cluster = 0, room = 0; cluster < sizes.size(); ++cluster) {
    if (sizes[cluster] == 0 || numbers[cluster] != unset) continue;
    if (room < sizes[cluster]) {
      ++count;
      room = most_nodes;
    }
    numbers[cluster] = count - 1;
    room -= sizes[cluster];
  }
  for (std::uint32_t& cluster : clusters) cluster = numbers[cluster];
  return count;
}

}  // namespace

std::vector<PartId> split_by_metis(const FlatGraph& graph, std::size_t parts,
                                   const Random& random) {
  constexpr std::size_t bytes_an_entry = 50;  // Measured, on graphs with skewed degrees.
  const std::size_t bytes = bytes_an_entry * (graph.entries() + graph.nodes());
  if (graph.entries() > std::numeric_limits<idx_t>::max() / 2 || bytes > machine::memory_bytes()) {
    throw bad_input(
        "the graph is too large for METIS, which would need about {} MiB; use --method stream",
        bytes >> 20U);
  }
  WeightedGraph whole(graph.total_load());
  std::vector<NodeId> list;
  graph.sweep([&](NodeId node, std::span<const NodeId> neighbours) {
    list.assign(neighbours.begin(), neighbours.end());
    whole.add_node(graph.load_of(node), list);
  });
  return whole.split(parts, random);
}

std::vector<PartId> split_by_streaming(const FlatGraph& graph, std::size_t parts,
                                       const Random& random) {
  // A part is made of so many clusters at least, which leaves room to balance it.
  constexpr std::size_t least_clusters = 16;
  const std::size_t most_nodes = ceil_div(graph.nodes(), parts * least_clusters);
  std::vector<std::uint32_t> clusters = find_clusters(
      graph.nodes(), [&](const ListVisitor& visit) { graph.sweep(visit); }, most_nodes,
      random.fork("clusters"));
  std::vector<Link> links = sample_links(graph, clusters, random.fork("links"));
  std::vector<Load> loads(renumber(clusters, links, most_nodes));
  for (NodeId node = 0; node < graph.nodes(); ++node) loads[clusters[node]] += graph.load_of(node);

  WeightedGraph small(graph.total_load());
  std::vector<NodeId> list;
  for (std::size_t cluster = 0, next = 0; cluster < loads.size(); ++cluster) {
    for (list.clear(); next < links.size() && links[next].first == cluster; ++next)
      list.push_back(links[next].second);
    small.add_node(loads[cluster], list);
  }
  const std::vector<PartId> of_clusters = small.split(parts, random);
  std::vector<PartId> assignment(graph.nodes());
  for (NodeId node = 0; node < graph.nodes(); ++node)
    assignment[node] = of_clusters[clusters[node]];
  return assignment;
}

std::vector<PartId> split_by_hash(const FlatGraph& graph, std::size_t parts, const Random& random) {
  std::vector<PartId> assignment(graph.nodes());
  for (NodeId node = 0; node < graph.nodes(); ++node)
    assignment[node] = static_cast<PartId>(random.below(node, parts));
  return assignment;
}

}  // namespace rondo::gnn
