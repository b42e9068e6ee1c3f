#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "comm/collectives.hpp"
#include "core/buffer.hpp"

namespace rondo::comm {

/// Sends each of some requests to a rank, and remembers the way back for the answers. It keeps its
/// storage from one use to the next.
template <class Request>
class Dispatch {
 public:
  /// Collective. Request i goes to rank `destination(i)`. Those for one rank keep their order.
  template <class Destination>
  void send(Transfers& transfers, std::span<const Request> requests,
            const Destination& destination) {
    counts_.assign(transfers.comm().size(), 0);
    places_.reset(requests.size());
    for (std::size_t i = 0; i < requests.size(); ++i) ++counts_[places_[i] = destination(i)];
    routes_ = Routes::agree(transfers.comm(), counts_);

    for (std::size_t rank = 0; rank < counts_.size(); ++rank)
      counts_[rank] = routes_.outgoing[rank].begin;
    sent_.reset(requests.size());
    for (std::size_t i = 0; i < requests.size(); ++i) {
      places_[i] = static_cast<std::uint32_t>(counts_[places_[i]]++);
      sent_[places_[i]] = requests[i];
    }
    received_.reset(routes_.incoming.total());
    exchange(transfers, sent_.data(), routes_.outgoing, received_.data(), routes_.incoming);
  }

  const Routes& routes() const { return routes_; }
  /// Grouped by rank. Answers come back in the order of `sent`.
  std::span<const Request> sent() const { return sent_.span(); }
  std::span<const Request> received() const { return received_.span(); }
  /// Where request i stands in `sent`.
  std::uint32_t place_of(std::size_t i) const { return places_[i]; }

 private:
  std::vector<std::uint64_t> counts_;
  Routes routes_;
  Buffer<std::uint32_t> places_;
  Buffer<Request> sent_;
  Buffer<Request> received_;
};

}  // namespace rondo::comm
