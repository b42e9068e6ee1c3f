// Makes a step's mini-batch: it picks the training nodes, and samples the blocks that lead to this
// rank's share of them. Both depend only on the seed and the step. With a partition, a host's ranks
// share the nodes of the batch that the host owns.
#pragma once

#include <string>
#include <vector>

#include "gnn/sample/sampler.hpp"

namespace rondo::gnn {

struct RelationFanouts {
  std::string relation;  ///< A relation's name, or "source:name:target".
  std::vector<std::size_t> fanouts;
};

struct BatchOptions {
  std::vector<std::size_t> fanouts{15, 10, 5};    ///< One for each layer, outward from the batch.
  std::vector<RelationFanouts> relation_fanouts;  ///< These override `fanouts`.
  Sampling sampling = Sampling::uniform;
  bool uses_block_degrees = false;  ///< Normalise by degrees in the block, not in the graph.
  bool keeps_order = false;         ///< Do not shuffle the training nodes.
  bool drops_last = false;          ///< Leave out a pass's last batch if it is short.
  /// Repeat the batches and the neighbours of the first pass in every pass. This is an
  /// approximation.
  bool reuses_samples = false;
};

/// Everything that determines the batches of a run.
struct Workload {
  const BatchOptions& batches;
  std::size_t batch_size;
  std::size_t steps;
  Random random;
  Portion portion{};  ///< The fraction of each batch that this site trains on.
};

/// Returns a hop for each layer, outward from the batch. Throws if the options do not fit the
/// graph.
std::vector<Hop> plan_hops(const Schema& schema, const BatchOptions& options);
/// Returns text such as "15,10,5", or "name=15,10,5" for each relation if any has its own fan-outs.
std::string describe_fanouts(const Schema& schema, const BatchOptions& options);

/// Some of a batch's nodes, by type, with a block for each hop outward from them.
struct Sample {
  std::vector<std::vector<NodeId>> nodes;
  std::vector<Block> blocks;

  NodeLists targets_of(std::size_t hop) const {
    return hop == 0 ? NodeLists(nodes.begin(), nodes.end()) : blocks[hop - 1].sources();
  }
  /// Returns the nodes whose features or embeddings the sample needs.
  const NodeLists& inputs() const { return blocks.back().sources(); }
};

class BatchSampler {
 public:
  /// Without `merges_inputs`, the outermost block may list a source several times.
  BatchSampler(const comm::Cluster& cluster, const Graph& graph, const Workload& workload,
               bool merges_inputs);

  std::size_t steps_per_pass() const;
  /// Returns the number of nodes in a step's batch, over all ranks.
  std::size_t size_of(std::size_t step) const { return positions_of(step).size(); }

  /// Collective. Samples around this rank's share of the batch.
  void sample_own_share(std::size_t step, Sample& sample);
  /// Collective. Samples around the whole batch.
  void sample_whole(std::size_t step, Sample& sample);

 private:
  struct Node {
    std::uint32_t type;
    NodeId id;
  };

  /// Returns the step whose random choices this one uses.
  std::size_t source_of(std::size_t step) const {
    return options_.reuses_samples ? step % steps_per_pass() : step;
  }
  Range positions_of(std::size_t step) const;
  std::vector<Node> nodes_of(std::size_t step);
  void sample_around(std::size_t step, std::span<const Node> nodes, Sample& sample) const;

  const comm::Cluster& cluster_;
  const Graph& graph_;
  BatchOptions options_;
  std::size_t size_;
  Random random_;
  Portion portion_;
  std::vector<Hop> hops_;
  std::vector<Node> nodes_;           // All training nodes.
  std::vector<std::uint32_t> order_;  // Their permutation in the pass `ordered_pass_`.
  std::optional<std::size_t> ordered_pass_;
};

}  // namespace rondo::gnn
