// Neighbour sampling, one hop at a time.
#pragma once

#include <span>
#include <vector>

#include "core/id_set.hpp"
#include "gnn/sample/draw.hpp"

namespace rondo::gnn {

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
  Edges edges(std::size_t relation) const { return edges_[relation]; }

  /// Calls `visit` on each span that those two return. To store a block is to copy what they hold,
  /// and to restore one is to point them at the copies.
  template <class Visit>
  void for_each_array(const Schema& schema, const Visit& visit) {
    sources_.resize(schema.types.size());
    edges_.resize(schema.relations.size());
    for (std::span<const NodeId>& nodes : sources_) visit(nodes);
    for (Edges& of_relation : edges_) {
      visit(of_relation.starts);
      visit(of_relation.sources);
      visit(of_relation.degrees);
    }
  }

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
  std::vector<Edges> edges_;
};

}  // namespace rondo::gnn
