// Neighbour sampling, one hop at a time.
#pragma once

#include <span>
#include <vector>

#include "rondo/core/id_set.hpp"
#include "rondo/graph/draw.hpp"

namespace rondo::graph {

/// The bipartite graph between a layer's input and its output. It is reused from step to step.
class Block {
 public:
  /// Target i of a relation has the edges from starts[i] up to starts[i + 1].
  struct Edges {
    std::span<const std::size_t> starts;
    std::span<const std::uint32_t> sources;  ///< Places in the source type's `sources()`.
    std::span<const std::size_t> degrees;    ///< Each target's in the whole graph.
  };

  /// Collective if the graph has `owners`; all ranks then pass the same hop and stream.
  void sample(const Graph& graph, const NodeLists& targets, const Hop& hop, const Random& random);

  /// The targets come first, in their order.
  const NodeLists& sources() const { return sources_; }
  Edges edges(std::size_t relation) const;

 private:
  struct TypeState {
    Buffer<NodeId> listed;  // The targets, then the source of each edge.
    Buffer<std::uint32_t> places;
    IdSet distinct;
  };
  /// Where a relation's edges stand in a type's list.
  struct Listed {
    std::size_t type = 0;
    Range range;
  };

  std::vector<TypeState> types_;
  std::vector<Draw> draws_;
  std::vector<Listed> listed_;
  NodeLists sources_;
};

}  // namespace rondo::graph
