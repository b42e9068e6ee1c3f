// A graph network is a chain of stages. The first transforms each input node by itself, and may be
// empty. Each later stage takes one hop: it reads the rows of a block's source nodes, and computes
// those of its target nodes. Training runs all stages on one batch, and inference runs one stage at
// a time on all nodes.
#pragma once

#include <map>
#include <set>

#include "gnn/model/model_spec.hpp"
#include "gnn/sample/sampler.hpp"
#include "nn/graph/graph_batch.hpp"
#include "nn/graph/node_value.hpp"

namespace rondo::gnn {

/// Holds a layer's input or output, with one row for each node of one type.
struct Activation {
  nn::NodeValue value;
  std::size_t number;  ///< It names the activation among the inputs of a batch.
  std::size_t type;
  std::optional<std::size_t> stage;  ///< This stage computes it. Features and embeddings have none.
  bool is_constant = false;          ///< If set, its rows are the same in every step.
};

/// Says how a stage weights its edges.
struct Weighting {
  Norm norm = Norm::none;
  bool adds_loops = false;

  bool reads_out_degrees() const { return norm == Norm::both || norm == Norm::left; }
};

/// Holds each node's out-degree within a block, including any added self-loop, for each relation.
using BlockDegrees = std::vector<std::vector<std::uint32_t>>;

struct Stage {
  Range ops;
  std::vector<Activation*> inputs;  ///< These come from earlier stages, or from the stores.
  Weighting weighting;
  bool attends = false;
  /// These are keyed by node type, and then by the number of the activation that they extend. Only
  /// a full batch on several ranks has any.
  std::map<std::size_t, std::map<std::size_t, class Halo*>> halos;
  /// For each type, training keeps this many bytes for each target node.
  std::vector<std::size_t> row_bytes;
  /// For each type, this part of `row_bytes` holds sums over neighbours. Inference keeps those only
  /// for the tile of rows that a thread is working on.
  std::vector<std::size_t> sum_bytes;

  // Its operations read these edges of a batch.
  std::set<std::size_t> own_row_types;
  std::set<std::size_t> relations;

  /// Returns the hop that takes every edge that the stage reads.
  Hop whole_hop(const Schema& schema, std::size_t period = Periods::kAfterAll) const;
  /// Makes `nodes` the targets of this stage's part of a batch.
  void set_targets(const NodeLists& nodes, nn::StageBatch& batch) const;
  /// Gives that part the weighted edges of a block with those targets. With the whole graph's
  /// degrees, a sampled sum is scaled up to estimate the full one, and a self-loop is exact. With
  /// `block_degrees`, the block counts as a graph of its own. It was sampled from `period`.
  void set_edges(const Graph& graph, const Block& block, nn::StageBatch& batch,
                 std::size_t period = Periods::kAfterAll,
                 const BlockDegrees* block_degrees = nullptr) const;
};

}  // namespace rondo::gnn
