// Samples across hosts, as DistDGL does (Zheng et al., 2020): the rank that owns a node chooses its
// neighbours. Every host knows every degree, and so how many neighbours to expect; only ids, and
// any weights, travel.
#pragma once

#include "comm/dispatch.hpp"
#include "gnn/sample/draw.hpp"

namespace rondo::gnn {

class RemoteSampler {
 public:
  /// Collective. Duplicates the communicator, so that these messages mix with no others.
  explicit RemoteSampler(const comm::Communicator& world) : transfers_(world.duplicate()) {}

  const comm::Communicator& comm() const { return transfers_.comm(); }

  /// Collective. Runs the draws, and asks the owners to choose for targets whose lists this host
  /// lacks.
  void run(const Graph& graph, std::span<const Draw> draws, const Hop& hop, const Random& random);

 private:
  struct Request {
    std::uint32_t relation;
    NodeId target;
  };

  /// Says where the answer to a request goes.
  struct Result {
    std::span<NodeId> sources;
    std::span<float> weights;
  };

  /// Chooses the neighbours that other ranks asked for, into `served_`.
  void serve(const Graph& graph, const Hop& hop, const Random& random);

  comm::Transfers transfers_;
  comm::Dispatch<Request> dispatch_;
  std::vector<Request> requests_;
  std::vector<Result> results_;  // There is one for each request.
  std::vector<NodeId> asked_;
  Draw draw_;
  Buffer<NodeId> drawn_;
  // An answer is its sources, followed by any weights.
  Buffer<NodeId> served_;
  Buffer<NodeId> answers_;
};

}  // namespace rondo::gnn
