#include "gnn/graph/partition/methods.hpp"

#include <cmath>
#include <limits>

#include <metis.h>

#include "core/error.hpp"
#include "core/machine.hpp"

namespace rondo::gnn {
namespace {

/// The factor by which a part may exceed the mean, in each kind of load.
constexpr double kImbalance = 1.03;

/// The input to METIS: a symmetric graph without self-loops, in which repeated edges are merged
/// into one with a weight.
class WeightedGraph {
 public:
  /// `total` is the sum of all nodes' loads. Loads are scaled so that it fits METIS's integers, and
  /// a kind whose total is zero is left out.
  explicit WeightedGraph(const Load& total) : total_(total) {}

  /// Appends the next node. It sorts `neighbours` in place.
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
    // METIS fails if there is one part, or about as many parts as nodes. Any split will do then.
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

/// An edge between two clusters.
using Link = std::pair<std::uint32_t, std::uint32_t>;

/// Returns the edges between clusters, in both directions and sorted. If there are too many, it
/// keeps a uniform sample, by reservoir sampling.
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

/// Numbers the clusters from 0, starting with those that have links, in their order. The others add
/// nothing to the cut wherever they go, so they are merged up to `most_nodes`. Returns the new
/// number of clusters.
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

/// Runs METIS's multi-constraint k-way method (Karypis and Kumar, 1998) on the whole graph.
std::vector<PartId> split_by_metis(const FlatGraph& graph, std::size_t parts,
                                   const Random& random) {
  constexpr std::size_t bytes_per_entry = 50;  // This was measured on graphs with skewed degrees.
  const std::size_t bytes = bytes_per_entry * (graph.entries() + graph.nodes());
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

/// Finds clusters while streaming the edges, and lets METIS split the small graph of those
/// clusters. Its memory grows with the nodes, not with the edges.
std::vector<PartId> split_by_streaming(const FlatGraph& graph, std::size_t parts,
                                       const Random& random) {
  // Each part consists of at least this many clusters, so that parts can be balanced.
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
  std::ranges::transform(clusters, assignment.begin(), [&](auto c) { return of_clusters[c]; });
  return assignment;
}

std::vector<PartId> split_by_hash(const FlatGraph& graph, std::size_t parts, const Random& random) {
  std::vector<PartId> assignment(graph.nodes());
  for (NodeId node = 0; node < graph.nodes(); ++node)
    assignment[node] = static_cast<PartId>(random.below(node, parts));
  return assignment;
}

/// Moves single nodes between parts, one pass over the graph at a time.
class Refiner {
 public:
  Refiner(const FlatGraph& graph, std::size_t parts, std::vector<PartId>& assignment)
      : graph_(graph), assignment_(assignment), loads_(parts), label_counts_(parts) {
    for (NodeId node = 0; node < graph.nodes(); ++node)
      loads_[assignment[node]] += graph.load_of(node);
    for (std::size_t kind = 0; kind < limits_.size(); ++kind) {
      const double mean = double(graph.total_load()[kind]) / double(parts);
      limits_[kind] = std::max({1.0, std::ceil(mean), std::floor(kImbalance * mean)});
    }
  }

  const std::vector<Load>& loads() const { return loads_; }
  bool is_balanced() const {
    return std::ranges::all_of(loads_, [&](const Load& load) { return excess(load, {}, 0) == 0; });
  }

  /// Makes one pass, and returns how many nodes moved. A node leaves an overloaded part only for
  /// one that has at least `min_ratio` times as many of its neighbours.
  std::size_t sweep(bool lowers_cut, double min_ratio) {
    std::size_t moved = 0;
    graph_.sweep([&](NodeId node, std::span<const NodeId> neighbours) {
      const PartId own = assignment_[node];
      const Load load = graph_.load_of(node);
      const double relief = excess(loads_[own], load, 0) - excess(loads_[own], load, -1);
      if (relief == 0 && !lowers_cut) return;
      label_counts_.count(node, neighbours, assignment_);
      const std::size_t part = choose(own, load, relief, min_ratio);
      if (part == own) return;
      for (std::size_t kind = 0; kind < load.size(); ++kind) loads_[own][kind] -= load[kind];
      loads_[part] += load;
      assignment_[node] = static_cast<PartId>(part);
      ++moved;
    });
    return moved;
  }

 private:
  /// Returns how far a part is over its limits after it gains (`sign` 1) or loses (-1) a node.
  /// Squares let a large excess of one kind be traded for a small one of another.
  double excess(const Load& part, const Load& node, int sign) const {
    double sum = 0;
    for (std::size_t kind = 0; kind < part.size(); ++kind) {
      const double load = static_cast<double>(part[kind]) + sign * static_cast<double>(node[kind]);
      const double over = std::max(0.0, load / limits_[kind] - 1);
      sum += over * over;
    }
    return sum;
  }

  /// Returns the best part for a node, whose neighbours `label_counts_` has counted. `relief` is
  /// the excess that its own part would lose.
  std::size_t choose(std::size_t own, const Load& load, double relief, double min_ratio) const {
    std::size_t best = own;
    const auto consider = [&](std::size_t part) {
      if (part == own || (best != own && label_counts_[part] <= label_counts_[best])) return;
      const double burden = excess(loads_[part], load, 1) - excess(loads_[part], load, 0);
      const bool lowers_cut = burden <= relief && label_counts_[part] > label_counts_[own];
      const bool balances =
          burden < relief && label_counts_[part] >= min_ratio * label_counts_[own];
      if (lowers_cut || balances) best = part;
    };
    std::ranges::for_each(label_counts_.found(), consider);
    for (std::size_t part = 0; relief > 0 && best == own && part < loads_.size(); ++part)
      consider(part);
    return best;
  }

  const FlatGraph& graph_;
  std::vector<PartId>& assignment_;
  std::vector<Load> loads_;
  std::array<double, 3> limits_{};
  LabelCounts label_counts_;
};

}  // namespace

Assignment assign_parts(const FlatGraph& graph, Partitioner method, std::size_t parts,
                        const Random& random) {
  const auto split = method == Partitioner::metis    ? split_by_metis
                     : method == Partitioner::stream ? split_by_streaming
                                                     : split_by_hash;
  std::vector<PartId> assignment = split(graph, parts, random);

  // Refinement has converged when a pass moves less than one node in this many.
  constexpr std::size_t converged_one_in = 500;
  const bool lowers_cut = method != Partitioner::hash;
  Refiner refiner(graph, parts, assignment);
  bool has_converged = !lowers_cut;
  // The falling ratio moves first those nodes whose move adds the least to the cut.
  for (const double min_ratio : {1.0, 0.7, 0.4, 0.2, 0.0, 0.0, 0.0, 0.0}) {
    if (has_converged && refiner.is_balanced()) break;
    const std::size_t moved = refiner.sweep(lowers_cut, min_ratio);
    has_converged = !lowers_cut || moved * converged_one_in < graph.nodes();
  }
  return {std::move(assignment), refiner.loads()};
}

}  // namespace rondo::gnn
