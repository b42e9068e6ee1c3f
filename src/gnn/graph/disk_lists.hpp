// Keeps a host's neighbour lists in a scratch file, for a graph that exceeds the memory budget. The
// lists of a whole frontier are read together, in file order and in merged requests, as in
// FlashGraph.
#pragma once

#include "gnn/graph/graph.hpp"
#include "io/disk.hpp"

namespace rondo::gnn {

class DiskLists {
 public:
  /// Collective. Writes all of the host's lists to `scratch`, which its ranks share, and sets
  /// `graph.disk_lists`. `graph` must have been loaded without lists.
  static void spill(GraphFile& file, Graph& graph, io::Disk& disk, io::DiskFile scratch,
                    const io::ReadPolicy& policy);
  /// Collective. Loads the first `share`, from 0 to 1, of each relation's lists into memory. It
  /// matters little which lists those are, since a node is sampled about in proportion to the
  /// length of its list.
  static void load_into_memory(GraphFile& file, Graph& graph, double share);

  DiskLists(io::Disk& disk, io::DiskFile file, const io::ReadPolicy& policy)
      : file_(std::move(file)), policy_(policy), reader_(disk) {}

  /// Returns the size of the lists of all relations.
  std::size_t bytes() const { return starts_.back(); }

  /// Calls `visit(i, list)` for each `targets[i]` whose list is only on disk, in any order. Calls
  /// from several threads are serialised.
  void visit(const Graph& graph, std::size_t relation, std::span<const NodeId> targets,
             const std::function<void(std::size_t, const NeighbourList&)>& visit);

 private:
  static constexpr std::size_t kListsAtOnce = std::size_t{1} << 19U;

  io::DiskFile file_;
  io::ReadPolicy policy_;
  io::ExtentReader reader_;
  // The byte offset of each relation in the file, followed by the file's size.
  std::vector<std::uint64_t> starts_{0};
};

}  // namespace rondo::gnn
