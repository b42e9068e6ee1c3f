// Turns a list of edges into each target's sorted sources, which is the CSC format. It uses a
// counting sort, over as many targets at a time as fit a fixed amount of memory.
//
// Repeats of an edge at one time add up to its weight. If both directions of an undirected edge are
// listed, it gets the larger of their two weights, so that listing it both ways changes nothing.
#pragma once

#include "gnn/graph/import/graph_builder.hpp"

namespace rondo::gnn {

enum class Direction { forward, reverse, both };

/// Says what becomes of a repeated edge.
enum class Repeats {
  add_up,
  kept,    ///< Each row is an edge, and so is each added reverse.
  ignored  ///< The edge has the weight 1.
};

struct SortOptions {
  Direction direction = Direction::forward;
  Repeats repeats = Repeats::add_up;
  std::size_t window_bytes = std::size_t{256} << 20U;
  TimeScale time_scale{};
};

struct SortedEdges {
  // Target t has the edges from offsets[t] up to offsets[t + 1], as in `InEdges`.
  std::vector<std::uint64_t> offsets;
  io::Spool<NodeId> sources;
  io::Spool<float> weights;  ///< It is empty if all are 1.
  io::Spool<Time> times;     ///< It is empty if the edges have none.
  std::vector<std::uint32_t> out_degrees;

  std::size_t duplicates = 0;        ///< Repeats of a listed edge.
  std::size_t listed_both_ways = 0;  ///< Pairs of opposite edges, with `Direction::both`.
  std::size_t self_loops = 0;
};

/// Returns the most memory that the builder's budget lets `sort_edges` take for a window. Throws if
/// that is too little.
std::size_t fit_window(const GraphBuilder& builder);

/// Weights that count repeats are given as that many copies of the edge, unless that takes more
/// room. A graph with a few repeats is thus sampled as fast as one with none.
SortedEdges sort_edges(const EdgeDraft& relation, const SortOptions& options,
                       const io::Path& scratch_dir);

}  // namespace rondo::gnn
