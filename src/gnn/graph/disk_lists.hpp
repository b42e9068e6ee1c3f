// A host's lists of neighbours in a scratch file. A frontier's lists are read together, by their
// place in the file, in merged requests (as in FlashGraph).
#pragma once

#include "gnn/graph/graph.hpp"
#include "io/disk.hpp"

namespace rondo::gnn {

class DiskLists {
 public:
  /// Collective. Gives a graph without lists all of the host's, in `scratch`, which its ranks
  /// share.
  static void spill(GraphFile& file, Graph& graph, io::Disk& disk, io::DiskFile scratch,
                    const io::ReadPolicy& policy);
  /// Collective. Brings this share of each relation's lists into memory. Any share serves about as
  /// well as another, since a node is reached about as often as its list is long.
  static void recall(GraphFile& file, Graph& graph, double share);

  DiskLists(io::Disk& disk, io::DiskFile file, const io::ReadPolicy& policy)
      : file_(std::move(file)), policy_(policy), reader_(disk) {}

  /// Of all relations.
  std::size_t bytes() const { return starts_.back(); }

  /// Calls `visit(i, list)` for each of the `targets` whose list is only on disk, in any order.
  /// Threads take turns.
  void visit(const Graph& graph, std::size_t relation, std::span<const NodeId> targets,
             const std::function<void(std::size_t, std::span<const NodeId>)>& visit);

 private:
  static constexpr std::size_t kListsAtOnce = std::size_t{1} << 19U;

  io::DiskFile file_;
  io::ReadPolicy policy_;
  io::ExtentReader reader_;
  std::vector<std::uint64_t> starts_{0};  // By relation, in bytes, and the end.
};

}  // namespace rondo::gnn
