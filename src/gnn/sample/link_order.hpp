// Picks the training links of each step, and draws their negatives. A link's hash decides its step
// (hidden_links.hpp), so a batch has --batch-size links on average. The same hash gives the link a
// place in its batch, which decides its rank and the negatives that it shares with others. Nothing
// thus depends on the number of ranks, and no list of all links is kept.
//
// If the links have times, a step has those of one period, and sees only older edges.
#pragma once

#include "gnn/sample/sample.hpp"
#include "gnn/sample/workload.hpp"

namespace rondo::gnn {

class LinkOrder {
 public:
  LinkOrder(const comm::Cluster& cluster, const Graph& graph, const Workload& workload);

  /// Returns the number of steps in which a pass takes these links.
  static std::size_t count_steps(const LinkSplit& links, std::size_t batch_size);
  /// Returns the most memory that a rank's picked links take.
  static std::size_t bytes(const LinkSplit& links, std::size_t batch_size, std::size_t ranks);

  std::size_t steps_per_pass() const { return first_slots_.back(); }
  /// Collective. Sets the sample's facts, links and nodes to this rank's share of the batch.
  void pick_own_share(std::size_t step, Sample& sample);
  /// Returns the edges that the step which was picked last must not see, or null.
  const HiddenLinks* hidden() const {
    return graph_.selection.periods.empty() ? &hidden_ : nullptr;
  }

 private:
  struct Picked {
    std::uint32_t chunk;  ///< The links of a chunk share their negatives.
    Link link;
  };

  const Relation& relation_of(const Link& link) const {
    return graph_.schema.relations[split_.relations().all[link.relation]];
  }
  /// Collective. Sweeps over the host's lists, and picks this rank's links for the window of steps
  /// that contains this one.
  void fill_window(std::size_t step);
  /// Appends a chunk's negatives of one type, with one from each of equal ranges of its nodes.
  void draw_negatives(const Random& random, std::size_t type, std::vector<NodeId>& nodes) const;
  /// Removes the repeats among the sample's nodes, and renumbers its links and negatives to match.
  void merge_nodes(Sample& sample) const;

  const comm::Cluster& cluster_;
  const Graph& graph_;
  Workload workload_;
  const LinkSplit& split_;
  // A pass has a slot for each step. Each period has consecutive ones, from these on.
  std::vector<std::size_t> first_slots_{0};
  Range own_places_;
  HiddenLinks hidden_;

  // These describe the steps in `window_`.
  Range window_;
  std::vector<std::vector<Picked>> picked_;
  std::vector<std::uint64_t> sizes_;
  std::vector<std::uint32_t> slots_;  // It has the slot of each step of their pass.
};

}  // namespace rondo::gnn
