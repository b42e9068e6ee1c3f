// Samples one hop of neighbours over all relations, and renumbers the nodes into a block, as DGL's
// `sample_neighbors` and `to_block` do.
#pragma once

#include <span>
#include <vector>

#include "core/id_set.hpp"
#include "gnn/sample/draw.hpp"

namespace rondo::gnn {

/// The bipartite graph from a layer's input nodes (sources) to its output nodes (targets). It keeps
/// its storage from one step to the next.
class Block {
 public:
  /// One relation's edges in CSR form: target i has those from starts[i] up to starts[i + 1].
  struct Edges {
    std::span<const std::size_t> starts;
    std::span<const std::uint32_t> sources;  ///< Indices into the source type's `sources()`.
    /// Each target's in-degree in the whole graph, unless there are weights.
    std::span<const std::size_t> degrees;
    /// The weights with which a target's edges estimate the sum over all of its edges. If there are
    /// none, each is the target's degree over its number of edges here.
    std::span<const float> weights{};
  };

  /// Replaces the block with a sample around `targets`. It is collective if the graph has `owners`,
  /// and all ranks must then pass the same `hop` and `random`.
  void sample(const Graph& graph, const NodeLists& targets, const Hop& hop, const Random& random);

  /// Returns the source nodes of each type. The targets come first, in their order.
  const NodeLists& sources() const { return sources_; }
  Edges edges(std::size_t relation) const { return edges_[relation]; }

  /// Calls `visit` on each span that `sources` and `edges` return. A caller saves a block by
  /// copying their contents, and restores one by pointing them at the copies.
  template <class Visit>
  void for_each_array(const Schema& schema, const Visit& visit) {
    sources_.resize(schema.types.size());
    edges_.resize(schema.relations.size());
    for (std::span<const NodeId>& nodes : sources_) visit(nodes);
    for (Edges& of_relation : edges_) {
      visit(of_relation.starts);
      visit(of_relation.sources);
      visit(of_relation.degrees);
      visit(of_relation.weights);
    }
  }

 private:
  /// Sets `edges_` from the draws, without the edges that are hidden or unused.
  void collect_edges(const Schema& schema, const NodeLists& targets, const Hop& hop);

  struct TypeState {
    Buffer<NodeId> listed;         // The targets, followed by the source of each edge.
    Buffer<std::uint32_t> places;  // The index in `sources()` of each of those.
    IdSet distinct;
  };

  std::vector<TypeState> types_;
  std::vector<Draw> draws_;
  NodeLists sources_;
  std::vector<Edges> edges_;
};

}  // namespace rondo::gnn
