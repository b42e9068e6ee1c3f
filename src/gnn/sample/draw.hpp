// The choice of neighbours. What a node gets depends on the random stream, the relation and the
// node alone: not on the batch, the thread, or the rank that draws for it.
#pragma once

#include <span>
#include <vector>

#include "core/buffer.hpp"
#include "core/random.hpp"
#include "gnn/graph/graph.hpp"

namespace rondo::gnn {

/// The fan-out that takes every neighbour.
inline constexpr std::size_t kAllNeighbours = ~std::size_t{0};

enum class Sampling {
  /// Each target draws for itself, without replacement.
  uniform,
  /// Each source draws one number, and a target keeps the neighbours with the smallest. So targets
  /// tend to share their choices, and a block has fewer sources. This is the form of LABOR (Balın
  /// and Çatalyürek, 2023) with a fixed fan-out, and without importance sampling.
  labor,
  /// A target keeps all its neighbours on this host, and the fan-out limits the others, which
  /// get no neighbours themselves. After GraNNDis (Song et al., 2024), but with a uniform draw. It
  /// is an approximation, and the one sampling that depends on the hosts.
  expansion_aware,
};

struct Hop {
  /// By relation. A relation with fan-out 0 has no edges in the block.
  std::vector<std::size_t> fanouts;
  Sampling sampling = Sampling::uniform;
  /// Whether a node is a source once only, which takes distinct targets. Without that, each edge
  /// has a source of its own, which saves time if nothing is computed for a source.
  bool merges_sources = true;
};

/// For some targets of one relation. It is reused from step to step.
class Draw {
 public:
  /// Returns the number of edges. The graph and the targets must last until `run`.
  std::size_t plan(const Graph& graph, std::size_t relation, std::span<const NodeId> targets,
                   const Hop& hop);
  /// Where their sources go.
  void aim(std::span<NodeId> result) { result_ = result; }
  /// Chooses for the targets whose lists this host has.
  void run(const Random& random) const;

  std::size_t relation() const { return relation_; }
  std::span<const NodeId> targets() const { return targets_; }
  std::span<const std::size_t> starts() const { return starts_.span(); }
  /// In the whole graph.
  std::span<const std::size_t> degrees() const { return degrees_.span(); }
  std::span<NodeId> chosen(std::size_t i) const {
    return Range{starts_[i], starts_[i + 1]}.of(result_);
  }
  /// Whether another host must choose for target i.
  bool is_remote(std::size_t i) const {
    return lists_[i] == nullptr && starts_[i + 1] > starts_[i] &&
           graph_->edges[relation_].is_elsewhere(targets_[i]);
  }

 private:
  using List = std::span<const NodeId>;

  /// Calls `visit(i, list, scratch)` for each target whose list this host has on disk, or also in
  /// memory.
  template <class Visit>
  void for_each_list(bool also_in_memory, const Visit& visit) const;
  bool is_own_source(NodeId node) const;
  void run_uniform(const Random& random, Range range) const;
  void choose_expansion_aware(const Random& random, std::size_t i, List list,
                              std::vector<std::uint64_t>& others) const;

  const Graph* graph_ = nullptr;
  std::size_t relation_ = 0;
  Sampling sampling_ = Sampling::uniform;
  std::span<const NodeId> targets_;
  std::span<NodeId> result_;
  Buffer<std::size_t> starts_;
  Buffer<const NodeId*> lists_;
  Buffer<std::size_t> degrees_;
};

}  // namespace rondo::gnn
