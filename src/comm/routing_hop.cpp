#include "comm/routing_hop.hpp"

#include <cmath>

namespace rondo::comm {

std::vector<RoutingHop> RoutingHop::all_of(const Communicator& comm) {
  const int ranks = comm.size();
  if (ranks == 1) return {};
  if (ranks <= std::max(comm.limits().most_direct_ranks, 2)) return {direct(comm)};
  const auto side = static_cast<int>(std::ceil(std::sqrt(ranks)));
  return {{comm, 1, side}, {comm, side, (ranks + side - 1) / side}};
}

Routes RoutingHop::routes(Transfers& transfers, std::span<const std::uint64_t> outgoing) const {
  if (peers_ == ranks_) return Routes::from_counts(transfers.comm(), outgoing);
  std::vector<int> targets;
  std::vector<int> sources;
  for (std::uint32_t peer = 0; peer < peers_; ++peer) {
    targets.push_back(static_cast<int>(wrapped(self_ + peer * stride_)));
    sources.push_back(static_cast<int>(wrapped(self_ + ranks_ - peer * stride_)));
  }
  return Routes::among(transfers, outgoing, targets, sources);
}

}  // namespace rondo::comm
