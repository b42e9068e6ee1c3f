// Makes a step's mini-batch: it picks the training nodes or links, and samples the blocks that lead
// to this rank's share of them. Both depend only on the seed and the step.
#pragma once

#include <variant>

#include "gnn/sample/link_order.hpp"
#include "gnn/sample/node_order.hpp"

namespace rondo::gnn {

class BatchSampler {
 public:
  /// Without `merges_inputs`, the outermost block may list a source several times.
  BatchSampler(const comm::Cluster& cluster, const Graph& graph, const Workload& workload,
               bool merges_inputs);

  std::size_t steps_per_pass() const;

  /// Collective. Samples around this rank's share of the batch.
  void sample_own_share(std::size_t step, Sample& sample);
  /// Collective. Samples around the whole batch, which must consist of nodes.
  void sample_whole(std::size_t step, Sample& sample);

 private:
  /// Returns the step whose random choices this one uses.
  std::size_t source_of(std::size_t step) const {
    return reuses_samples_ ? step % steps_per_pass() : step;
  }
  void sample_blocks(std::size_t step, Sample& sample);

  const Graph& graph_;
  bool reuses_samples_;
  Random random_;
  std::vector<Hop> hops_;
  std::variant<NodeOrder, LinkOrder> order_;
};

}  // namespace rondo::gnn
