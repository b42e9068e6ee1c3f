// Turns a list of edges into each target's sorted sources, which is the CSC format. It uses a
// counting sort, over as many targets at a time as fit a fixed amount of memory.
#pragma once

#include "gnn/graph/import/graph_builder.hpp"

namespace rondo::gnn {

enum class Direction { forward, reverse, both };

struct SortOptions {
  Direction direction = Direction::forward;
  bool keeps_duplicates = false;
  std::size_t window_edges = std::size_t{1} << 26U;
};

struct SortedEdges {
  // Target t has the sources from offsets[t] up to offsets[t + 1], as in `InEdges`.
  std::vector<std::uint64_t> offsets;
  io::Spool<NodeId> sources;
  std::vector<std::uint32_t> out_degrees;

  std::size_t duplicates = 0;        ///< Repeats of a listed edge.
  std::size_t listed_both_ways = 0;  ///< Pairs of opposite edges, with `Direction::both`.
  std::size_t self_loops = 0;
};

/// Returns the most edges that the builder's budget lets `sort_edges` take at a time. Throws if
/// that is too few.
std::size_t fit_window(const GraphBuilder& builder);

SortedEdges sort_edges(const EdgeDraft& relation, const SortOptions& options,
                       const io::Path& scratch_dir);

}  // namespace rondo::gnn
