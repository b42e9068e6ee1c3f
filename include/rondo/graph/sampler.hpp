// Neighbour sampling, one hop at a time. The neighbours that a node gets depend on the random
// stream, the relation and the node alone: not on the batch, the rank or the thread.
#pragma once

#include <span>
#include <vector>

#include "rondo/core/buffer.hpp"
#include "rondo/core/id_set.hpp"
#include "rondo/core/random.hpp"
#include "rondo/graph/graph.hpp"

namespace rondo::graph {

/// A list of nodes for each type.
using NodeLists = std::vector<std::span<const NodeId>>;

/// The fan-out that takes every neighbour.
inline constexpr std::size_t kAllNeighbours = ~std::size_t{0};

enum class Sampling {
  /// Each target draws for itself, without replacement.
  uniform,
  /// Each source draws one number, and a target keeps the neighbours with the smallest. So targets
  /// tend to share their choices, and a block has fewer sources. This is the form of LABOR (Balın
  /// and
  /// Çatalyürek, 2023) with a fixed fan-out, and without importance sampling.
  labor,
};

struct Hop {
  /// By relation. A relation with fan-out 0 has no edges in the block.
  std::vector<std::size_t> fanouts;
  Sampling sampling = Sampling::uniform;
  /// Whether a node is a source once only, which takes distinct targets. Without that, each edge
  /// has a source of its own, which saves time if nothing is computed for a source.
  bool merges_sources = true;
};

/// The bipartite graph between a layer's input and its output. It is reused from step to step.
class Block {
 public:
  /// Target i of a relation has the edges from starts[i] up to starts[i + 1].
  struct Edges {
    std::span<const std::size_t> starts;
    std::span<const std::uint32_t> sources;  ///< Places in the source type's `sources()`.
    std::span<const std::size_t> degrees;    ///< Each target's in the whole graph.
  };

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
  struct RelationState {
    Buffer<std::size_t> starts;
    Buffer<std::size_t> firsts;  // Of each target's edges in the graph.
    Buffer<std::size_t> degrees;
    std::size_t source_type = 0;
    Range listed;
  };

  static void count_edges(const InEdges& edges, std::span<const NodeId> targets, std::size_t fanout,
                          RelationState& state);

  std::vector<TypeState> types_;
  std::vector<RelationState> relations_;
  NodeLists sources_;
};

}  // namespace rondo::graph
