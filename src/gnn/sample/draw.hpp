// Chooses the neighbours of some target nodes in one relation. A node's choice depends only on the
// random stream, the relation and the node, and not on the batch, the thread or the rank that makes
// it. That is why the number of ranks does not change the model.
//
// If the lists have weights or times, each chosen edge gets a weight with which the sample's sum
// estimates the whole list's. A target may then use fewer places than were planned for it, and the
// others get the weight 0.
#pragma once

#include <span>
#include <vector>

#include "core/buffer.hpp"
#include "core/random.hpp"
#include "gnn/graph/graph.hpp"
#include "gnn/sample/hidden_links.hpp"

namespace rondo::gnn {

/// The fan-out that takes every neighbour.
inline constexpr std::size_t kAllNeighbours = ~std::size_t{0};

enum class Sampling {
  /// Each target chooses independently, without replacement.
  uniform,
  /// Each source gets one random number, and a target keeps the neighbours with the smallest.
  /// Targets thus tend to share their choices, and a block has fewer sources. This is the form of
  /// LABOR (Balın and Çatalyürek, 2023) with a fixed fan-out and no importance sampling.
  labor,
  /// A target keeps all its neighbours on this host. The fan-out limits those on other hosts, which
  /// get no neighbours themselves. This follows GraNNDis (Song et al., 2024), but with a uniform
  /// choice. It is an approximation, and the only method that depends on the hosts.
  expansion_aware,
};

/// How one layer's neighbours are sampled.
struct Hop {
  /// The most neighbours that a target gets, for each relation. With 0, a relation has no edges.
  std::vector<std::size_t> fanouts;
  Sampling sampling = Sampling::uniform;
  /// Whether a node appears only once among the sources, which requires distinct targets. Otherwise
  /// each edge has a source of its own, which saves time if nothing is computed for a source.
  bool merges_sources = true;
  std::size_t period = Periods::kAfterAll;  ///< Only edges from before this period are chosen.
  const HiddenLinks* hidden = nullptr;      ///< These edges are left out of the block.
};

/// Samples one relation in three steps: `plan` counts the edges, `set_output` gives them a place,
/// and `run` chooses them. It keeps its storage from one training step to the next.
class Draw {
 public:
  /// Returns the number of edges that will be chosen. The graph and the targets must last until
  /// `run`.
  std::size_t plan(const Graph& graph, std::size_t relation, std::span<const NodeId> targets,
                   const Hop& hop);
  /// Sets the array that receives the source of each edge.
  void set_output(std::span<NodeId> result) { result_ = result; }
  /// Chooses the neighbours of the targets whose lists this host has, in memory or on disk.
  void run(const Random& random) const;

  std::size_t relation() const { return relation_; }
  std::span<const NodeId> targets() const { return targets_; }
  /// Returns where each target's edges start in the output, followed by the total.
  std::span<const std::size_t> starts() const { return starts_.span(); }
  /// Returns each target's in-degree in the whole graph, or after `compact` in the sample.
  std::span<const std::size_t> degrees() const { return degrees_.span(); }
  /// Returns the part of the output that belongs to target i.
  std::span<NodeId> chosen(std::size_t i) const {
    return Range{starts_[i], starts_[i + 1]}.of(result_);
  }
  bool has_weights() const { return !graph_->edges[relation_].layout.is_plain(); }
  /// Returns the weights of those edges, if `has_weights`.
  std::span<float> weights(std::size_t i) const {
    return Range{starts_[i], starts_[i + 1]}.of(weights_.span());
  }
  std::span<const float> weights() const { return weights_.span(); }
  /// Gives all edges weights, and drops those that are hidden or have the weight 0. The others move
  /// to `first`, which must not lie after the output's start. Returns their number.
  std::size_t compact(const HiddenLinks* hidden, NodeId* first);
  /// Returns whether another host must choose for target i.
  bool is_remote(std::size_t i) const {
    return lists_[i] == nullptr && starts_[i + 1] > starts_[i] &&
           graph_->edges[relation_].is_elsewhere(targets_[i]);
  }

 private:
  using List = std::span<const NodeId>;

  /// Calls `visit(i, list, scratch)` for each target whose list this host has on disk and, if
  /// `also_in_memory`, for those in memory as well. `scratch` is a vector of `Scratch` that belongs
  /// to the calling thread.
  template <class Scratch = std::uint64_t, class Visit>
  void for_each_list(bool also_in_memory, const Visit& visit) const;
  bool is_own_source(NodeId node) const;
  void run_weighted(const Random& random) const;
  void run_uniform(const Random& random, Range range) const;
  void choose_expansion_aware(const Random& random, std::size_t i, List list,
                              std::vector<std::uint64_t>& others) const;

  const Graph* graph_ = nullptr;
  std::size_t relation_ = 0;
  Sampling sampling_ = Sampling::uniform;
  Time cutoff_ = kEndOfTime;
  std::span<const NodeId> targets_;
  std::span<NodeId> result_;
  Buffer<std::size_t> starts_;
  Buffer<const NodeId*> lists_;  // Each target's list, or null if it is not in memory.
  Buffer<std::size_t> degrees_;
  Buffer<float> weights_;
};

}  // namespace rondo::gnn
