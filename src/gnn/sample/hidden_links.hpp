// Divides links among the steps of a pass by a hash of their two ends. A step's links must not
// carry messages in that step, or the model would learn to look for them. Any rank can tell from
// the hash alone whether an edge is among them, without knowing the other ranks' batches.
#pragma once

#include <algorithm>
#include <vector>

#include "core/random.hpp"
#include "gnn/graph/schema.hpp"

namespace rondo::gnn {

struct HiddenLinks {
  /// Returns a hash that ignores direction and relation, so all edges between a pair share a step.
  std::uint64_t hash(const Relation& relation, NodeId source, NodeId target) const {
    const std::uint64_t one = first_nodes[relation.source] + source;
    const std::uint64_t other = first_nodes[relation.target] + target;
    return random.bits(std::min(one, other) << 32U ^ std::max(one, other));
  }
  bool contains(const Relation& relation, NodeId source, NodeId target) const {
    return scale_below(hash(relation, source, target), steps) == step;
  }

  std::vector<std::size_t> first_nodes;  ///< They are those of `Schema::first_nodes`.
  std::vector<bool> relations;           ///< It says which relations have edges to hide.
  Random random{0};                      ///< Each pass has its own.
  std::size_t steps = 1;
  std::size_t step = 0;  ///< It counts from the start of the pass.
};

}  // namespace rondo::gnn
