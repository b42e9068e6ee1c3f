// Greedy moves of single nodes, one sweep over the graph at a time.
#include <cmath>

#include "gnn/graph/partition/methods.hpp"

namespace rondo::gnn {
namespace {

class Refiner {
 public:
  Refiner(const FlatGraph& graph, std::size_t parts, std::vector<PartId>& assignment)
      : graph_(graph), assignment_(assignment), loads_(parts), label_counts_(parts) {
    for (NodeId node = 0; node < graph.nodes(); ++node)
      loads_[assignment[node]] += graph.load_of(node);
    for (std::size_t kind = 0; kind < limits_.size(); ++kind) {
      const double mean =
          static_cast<double>(graph.total_load()[kind]) / static_cast<double>(parts);
      limits_[kind] = std::max({1.0, std::ceil(mean), std::floor(kImbalance * mean)});
    }
  }

  bool is_balanced() const {
    return std::ranges::all_of(loads_, [&](const Load& load) { return excess(load, {}, 0) == 0; });
  }

  /// A node leaves an overloaded part only for one that has at least `loyalty` times as many of its
  /// neighbours. Returns how many nodes moved.
  std::size_t sweep(bool lowers_cut, double loyalty) {
    std::size_t moved = 0;
    graph_.sweep([&](NodeId node, std::span<const NodeId> neighbours) {
      const PartId own = assignment_[node];
      const Load load = graph_.load_of(node);
      const double relief = excess(loads_[own], load, 0) - excess(loads_[own], load, -1);
      if (relief == 0 && !lowers_cut) return;
      label_counts_.count(node, neighbours, assignment_);
      const std::size_t part = choose(own, load, relief, loyalty);
      if (part == own) return;
      for (std::size_t kind = 0; kind < load.size(); ++kind) loads_[own][kind] -= load[kind];
      loads_[part] += load;
      assignment_[node] = static_cast<PartId>(part);
      ++moved;
    });
    return moved;
  }

 private:
  /// How far a part is over its limits, once it has gained or lost a node. Squares let a large
  /// excess of one kind be traded for a small one of another.
  double excess(const Load& part, const Load& node, int sign) const {
    double sum = 0;
    for (std::size_t kind = 0; kind < part.size(); ++kind) {
      const double load = static_cast<double>(part[kind]) + sign * static_cast<double>(node[kind]);
      const double over = std::max(0.0, load / limits_[kind] - 1);
      sum += over * over;
    }
    return sum;
  }

  std::size_t choose(std::size_t own, const Load& load, double relief, double loyalty) const {
    std::size_t best = own;
    const auto consider = [&](std::size_t part) {
      if (part == own || (best != own && label_counts_[part] <= label_counts_[best])) return;
      const double burden = excess(loads_[part], load, 1) - excess(loads_[part], load, 0);
      const bool lowers_cut = burden <= relief && label_counts_[part] > label_counts_[own];
      const bool balances = burden < relief && label_counts_[part] >= loyalty * label_counts_[own];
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

void refine(const FlatGraph& graph, std::size_t parts, bool lowers_cut,
            std::vector<PartId>& assignment) {
  constexpr std::size_t settled_share = 500;
  Refiner refiner(graph, parts, assignment);
  // The nodes that cost the least to move go first.
  bool is_settled = !lowers_cut;
  for (const double loyalty : {1.0, 0.7, 0.4, 0.2, 0.0, 0.0, 0.0, 0.0}) {
    if (is_settled && refiner.is_balanced()) return;
    const std::size_t moved = refiner.sweep(lowers_cut, loyalty);
    is_settled = !lowers_cut || moved * settled_share < graph.nodes();
  }
}

}  // namespace rondo::gnn
