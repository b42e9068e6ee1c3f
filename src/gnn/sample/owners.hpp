// Sampling across hosts, as in DistDGL (Zheng et al., 2020): a node's owner draws its neighbours.
// Every host knows every degree, and so how many to expect; only ids travel.
#pragma once

#include "comm/dispatch.hpp"
#include "gnn/sample/draw.hpp"

namespace rondo::gnn {

class Owners {
 public:
  /// Collective.
  explicit Owners(const comm::Communicator& world) : transfers_(world.duplicate()) {}

  const comm::Communicator& comm() const { return transfers_.comm(); }

  /// Collective. Runs the draws, and has other ranks choose for the targets that this host lacks.
  void run(const Graph& graph, std::span<const Draw> draws, const Hop& hop, const Random& random);

 private:
  struct Request {
    std::uint32_t relation;
    NodeId target;
  };

  void serve(const Graph& graph, const Hop& hop, const Random& random);

  comm::Transfers transfers_;
  comm::Dispatch<Request> dispatch_;
  std::vector<Request> requests_;
  std::vector<std::span<NodeId>> results_;  // By request.
  std::vector<NodeId> asked_;
  Draw draw_;
  Buffer<NodeId> served_;
  Buffer<NodeId> answers_;
};

/// Calls `visit` with all the in-neighbours of each target, in any order. It is collective if the
/// graph has `owners`, and fetches the lists that this host lacks a chunk at a time.
void visit_lists(const Graph& graph, std::size_t relation, std::span<const NodeId> targets,
                 const ListVisitor& visit);

/// Collective. Gives the host, once, its own copies of the lists of `targets`, which all its ranks
/// pass alike. If no host then lacks any, sampling needs no more messages.
void copy_lists(GraphFile& file, Graph& graph, const NodeLists& targets);

}  // namespace rondo::gnn
