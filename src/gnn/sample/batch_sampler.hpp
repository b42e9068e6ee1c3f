// A step's batch: which training nodes it has, and the blocks that lead to this rank's share of
// them. Both are functions of the seed and the step. Of a partition, a host's ranks take the nodes
// that it owns.
#pragma once

#include <string>
#include <vector>

#include "gnn/sample/sampler.hpp"

namespace rondo::gnn {

struct RelationFanouts {
  std::string relation;  ///< A name, or "source:name:target".
  std::vector<std::size_t> fanouts;
};

struct BatchOptions {
  std::vector<std::size_t> fanouts{15, 10, 5};  ///< Outward from the batch, one a layer.
  std::vector<RelationFanouts> relation_fanouts;
  Sampling sampling = Sampling::uniform;
  bool uses_block_degrees = false;
  bool keeps_order = false;
  bool drops_last = false;
  /// An approximation: every pass repeats the batches and the neighbours of the first.
  bool reuses_samples = false;
};

/// What a run will sample.
struct Workload {
  const BatchOptions& batches;
  std::size_t batch_size;
  std::size_t steps;
  Random random;
  Portion portion{};  ///< This site's, of each batch.
};

/// A hop for each layer, outward from the batch. Throws if the options do not suit the graph.
std::vector<Hop> plan_hops(const Schema& schema, const BatchOptions& options);
/// "15,10,5", or that for each relation.
std::string describe_fanouts(const Schema& schema, const BatchOptions& options);

/// Some of a batch's nodes, and their blocks, outward.
struct Sample {
  std::vector<std::vector<NodeId>> nodes;
  std::vector<Block> blocks;

  NodeLists targets_of(std::size_t hop) const {
    return hop == 0 ? NodeLists(nodes.begin(), nodes.end()) : blocks[hop - 1].sources();
  }
  /// The nodes whose features or embeddings it needs.
  const NodeLists& inputs() const { return blocks.back().sources(); }
};

class BatchSampler {
 public:
  /// Without `merges_inputs`, the outermost block may list a source several times.
  BatchSampler(const comm::Cluster& cluster, const Graph& graph, const Workload& workload,
               bool merges_inputs);

  std::size_t steps_per_pass() const;
  /// Over all ranks.
  std::size_t size_of(std::size_t step) const { return positions_of(step).size(); }

  // Collective.
  void sample_own_share(std::size_t step, Sample& sample);
  void sample_whole(std::size_t step, Sample& sample);

 private:
  struct Node {
    std::uint32_t type;
    NodeId id;
  };

  /// The step whose draws this one takes.
  std::size_t source_of(std::size_t step) const {
    return reuses_samples_ ? step % steps_per_pass() : step;
  }
  Range positions_of(std::size_t step) const;
  std::vector<Node> nodes_of(std::size_t step);
  void grow(std::size_t step, std::span<const Node> nodes, Sample& sample) const;

  const comm::Cluster& cluster_;
  const Graph& graph_;
  bool keeps_order_;
  bool drops_last_;
  bool reuses_samples_;
  std::size_t size_;
  Random random_;
  Portion portion_;
  std::vector<Hop> hops_;
  std::vector<Node> nodes_;
  std::vector<std::uint32_t> order_;
  std::optional<std::size_t> ordered_pass_;
};

}  // namespace rondo::gnn
