// Reads a graph file into the lists that an analysis needs. The nodes of all types are numbered in
// one sequence, and the edges of all relations count alike.
#pragma once

#include "gnn/analyze/lists.hpp"
#include "gnn/graph/graph_file.hpp"

namespace rondo::gnn {

enum class ListKind {
  weighted_in,  ///< Each node's incoming edges, with their weights and their repeats.
  // The others have each neighbour once, and no self-loops.
  in,
  out,
  undirected
};

/// Says where lists go.
struct ListSpace {
  io::Path scratch_dir;
  io::Disk* disk = nullptr;      ///< It is null if they fit in memory.
  std::size_t window_bytes = 0;  ///< Work in several sweeps may hold this much of them at a time.
};

/// The file must be open on one rank, and be no partition.
Lists load_lists(GraphFile& file, ListKind kind, const ListSpace& space);
/// Returns whether `load_lists` has to sort the edges, which takes memory for a window of them.
bool needs_sorting(const Schema& schema, ListKind kind);

}  // namespace rondo::gnn
