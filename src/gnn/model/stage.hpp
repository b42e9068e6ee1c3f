// A graph network is a chain of stages. Each but the first takes one hop: from rows for a block's
// sources, it makes rows for the block's targets. The first works on the input nodes one by one,
// and may be empty. Training runs all stages on one batch; inference runs one stage on all nodes.
#pragma once

#include <map>
#include <set>

#include "gnn/model/model_spec.hpp"
#include "gnn/sample/sampler.hpp"
#include "nn/graph/graph_batch.hpp"
#include "nn/graph/node_value.hpp"

namespace rondo::gnn {

/// Rows for nodes of one type.
struct Activation {
  nn::NodeValue value;
  std::size_t number;  ///< It names the activation among the inputs of a batch.
  std::size_t type;
  std::optional<std::size_t> stage;  ///< That makes it. None for features and embeddings.
  bool is_constant = false;          ///< The same in every step.
};

struct Weighting {
  Norm norm = Norm::none;
  bool adds_loops = false;
};

/// For each relation, each node's out-degree within a block, any added loop included.
using BlockDegrees = std::vector<std::vector<std::uint32_t>>;

struct Stage {
  Range ops;
  std::vector<Activation*> inputs;  ///< From earlier stages.
  Weighting weighting;
  bool attends = false;
  /// By type. Only a full batch on several ranks has any.
  std::map<std::size_t, class Halo*> halos;
  std::vector<std::size_t> row_bytes;  ///< By type: what training keeps for each target.
  /// By type: the part of `row_bytes` that holds sums over neighbours. Inference has those only for
  /// the tile of rows that a thread is working on.
  std::vector<std::size_t> sum_bytes;

  // Its operations read these edges of a batch.
  std::set<std::size_t> own_row_types;
  std::set<std::size_t> relations;

  /// Makes `nodes` the targets of this stage's part of a batch.
  void set_targets(const NodeLists& nodes, nn::StageBatch& batch) const;
  /// Gives that part the weighted edges of a block with those targets. With the whole graph's
  /// degrees, a sampled sum is scaled up to estimate the full one, and a self-loop is exact. With
  /// `block_degrees`, the block counts as a graph of its own.
  void set_edges(const Graph& graph, const Block& block, nn::StageBatch& batch,
                 const BlockDegrees* block_degrees = nullptr) const;
};

}  // namespace rondo::gnn
