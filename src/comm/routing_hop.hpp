// The stages of an all-to-all exchange. A few ranks send to each other directly. Among N ranks
// beyond that, an item first moves forward by the remainder of its distance over √N, and then the
// rest of the way. A rank thus sends 2√N messages where it would send N, and each item twice.
#pragma once

#include "comm/collectives.hpp"

namespace rondo::comm {

class RoutingHop {
 public:
  /// Returns the hops among these ranks, in order. A single rank has none.
  static std::vector<RoutingHop> all_of(const Communicator& comm);
  /// Returns the one hop that takes every item straight to its destination.
  static RoutingHop direct(const Communicator& comm) { return {comm, 1, comm.size()}; }

  /// Returns the rank to which this one passes an item that is bound for `destination`.
  std::uint32_t next(std::uint32_t destination) const {
    if (stride_ > 1 || peers_ == ranks_) return destination;
    const std::uint32_t distance = wrapped(destination + ranks_ - self_);
    return wrapped(self_ + distance % peers_);
  }

  /// Collective. Tells the ranks of this hop how many items they will get, and learns the incoming
  /// counts. `outgoing` has a count for every rank.
  Routes routes(Transfers& transfers, std::span<const std::uint64_t> outgoing) const;

 private:
  /// The hop leads to the ranks that are 0, `stride`, 2 × `stride` and so on ahead of this one.
  RoutingHop(const Communicator& comm, int stride, int peers)
      : self_(comm.rank()), ranks_(comm.size()), stride_(stride), peers_(peers) {}

  std::uint32_t wrapped(std::uint32_t rank) const { return rank >= ranks_ ? rank - ranks_ : rank; }

  std::uint32_t self_;
  std::uint32_t ranks_;
  std::uint32_t stride_;
  std::uint32_t peers_;
};

}  // namespace rondo::comm
