// A step's batch: which training nodes it has, and the blocks that lead to this rank's share of
// them. Both are functions of the seed and the step.
#pragma once

#include <string>
#include <vector>

#include "rondo/gnn/layerwise.hpp"

namespace rondo::gnn {

struct RelationFanouts {
  std::string relation;  ///< A name, or "source:name:target".
  std::vector<std::size_t> fanouts;
};

struct BatchOptions {
  std::vector<std::size_t> fanouts{15, 10, 5};  ///< Outward from the batch, one a layer.
  std::vector<RelationFanouts> relation_fanouts;
  graph::Sampling sampling = graph::Sampling::uniform;
  bool uses_block_degrees = false;
  bool keeps_order = false;
  bool drops_last = false;
};

class Batches {
 public:
  Batches(GraphModel& model, const graph::Graph& graph, BatchOptions options, std::size_t size,
          const Random& random);

  const BatchOptions& options() const { return options_; }
  std::size_t steps_per_pass() const;
  /// "15,10,5", or that for each relation.
  std::string describe_fanouts() const;

  /// Samples, and points the model's stages at the blocks. Returns the size of the whole batch.
  std::size_t sample(std::size_t step);
  /// Collective. Feeds the model the rows of the outermost block's sources.
  void feed();

 private:
  struct Node {
    std::uint32_t type;
    graph::NodeId id;
  };
  /// Some of a batch's nodes, and their blocks by stage.
  struct Part {
    std::vector<std::vector<graph::NodeId>> nodes;
    std::vector<graph::Block> blocks;
  };

  void plan_hops();
  void shuffle(std::size_t pass);
  graph::NodeLists take(Range positions, Part& part) const;
  void count_out_degrees(const Stage& stage, const graph::NodeLists& targets,
                         const graph::Block& block, bool clears);

  GraphModel& model_;
  const graph::Graph& graph_;
  BatchOptions options_;
  std::size_t size_;
  Random random_;
  std::vector<graph::Hop> hops_;  // By stage.
  std::vector<Node> nodes_;
  std::vector<std::uint32_t> order_;
  std::optional<std::size_t> ordered_pass_;
  Part mine_;
  Part whole_;  // For block degrees, which must not depend on the number of ranks.
  BlockDegrees degrees_;
};

}  // namespace rondo::gnn
