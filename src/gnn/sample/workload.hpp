// Describes the batches of a run, and turns their fan-outs into hops.
#pragma once

#include <string>
#include <vector>

#include "gnn/graph/link_split.hpp"
#include "gnn/sample/draw.hpp"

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
  std::size_t negatives = 256;  ///< Each training link is compared with this many random nodes.
};

/// Everything that determines the batches of a run.
struct Workload {
  const BatchOptions& batches;
  std::size_t batch_size;
  std::size_t steps;
  Random random;
  Portion portion{};                 ///< The fraction of each batch that this site trains on.
  const LinkSplit* links = nullptr;  ///< If it is set, the examples are its training links.
};

/// Returns a hop for each layer, outward from the batch. If edge rows are predicted, a hop from
/// those to their ends comes first. Throws if the options do not fit the graph.
std::vector<Hop> plan_hops(const Schema& schema, const BatchOptions& options);
/// Returns text such as "15,10,5", or "name=15,10,5" for each relation if any has its own fan-outs.
std::string describe_fanouts(const Schema& schema, const BatchOptions& options);

}  // namespace rondo::gnn
