// The first half of a request and response between ranks, such as a look-up in a sharded table. The
// requests are grouped by destination with a counting sort, and then exchanged all-to-all.
#pragma once

#include <numeric>

#include "comm/routing_hop.hpp"
#include "core/buffer.hpp"

namespace rondo::comm {

/// Sends each request to a rank, and keeps the routes, so that the caller can send the answers back
/// along them with `exchange`. It reuses its buffers from one call to the next.
template <class Request>
class Dispatch {
 public:
  /// Collective. Sends request i to rank `destination(i)`. Requests for one rank keep their order.
  template <class Destination>
  void send(Transfers& transfers, std::span<const Request> requests,
            const Destination& destination) {
    group(transfers.comm().size(), requests, destination);
    send_grouped(transfers, RoutingHop::direct(transfers.comm()));
  }

  /// Does the first half of `send`, which needs no other rank and may run on any thread.
  template <class Destination>
  void group(std::size_t ranks, std::span<const Request> requests, const Destination& destination) {
    counts_.assign(ranks, 0);
    places_.reset(requests.size());
    for (std::size_t i = 0; i < requests.size(); ++i) ++counts_[places_[i] = destination(i)];
    next_places_.resize(ranks);
    std::exclusive_scan(counts_.begin(), counts_.end(), next_places_.begin(), std::uint64_t{0});
    sent_.reset(requests.size());
    for (std::size_t i = 0; i < requests.size(); ++i) {
      places_[i] = static_cast<std::uint32_t>(next_places_[places_[i]]++);
      sent_[places_[i]] = requests[i];
    }
  }

  /// Collective. Does the second half. The destinations must be ranks of this hop.
  void send_grouped(Transfers& transfers, const RoutingHop& hop) {
    routes_ = hop.routes(transfers, counts_);
    received_.reset(routes_.incoming.total());
    exchange(transfers, sent_.data(), routes_.outgoing, received_.data(), routes_.incoming);
  }

  const Routes& routes() const { return routes_; }
  /// Returns this rank's requests, grouped by destination. The answers come back in this order.
  std::span<const Request> sent() const { return sent_.span(); }
  /// Returns the requests that this rank must answer, grouped by source.
  std::span<const Request> received() const { return received_.span(); }
  /// Returns the index of request i in `sent`.
  std::uint32_t place_of(std::size_t i) const { return places_[i]; }
  std::span<const std::uint32_t> places() const { return places_.span(); }

 private:
  std::vector<std::uint64_t> counts_;
  std::vector<std::uint64_t> next_places_;  // It has each rank's next free place in `sent_`.
  Routes routes_;
  Buffer<std::uint32_t> places_;
  Buffer<Request> sent_;
  Buffer<Request> received_;
};

/// Collective. Sends each item to rank `destination(item)` through all hops, and returns those that
/// arrive. The items from one rank keep their order.
template <class T, class Destination>
std::vector<T> deliver(Transfers& transfers, std::vector<T> items, const Destination& destination) {
  Dispatch<T> dispatch;
  for (const RoutingHop& hop : RoutingHop::all_of(transfers.comm())) {
    dispatch.group(transfers.comm().size(), items,
                   [&](std::size_t i) { return hop.next(destination(items[i])); });
    dispatch.send_grouped(transfers, hop);
    items.assign(dispatch.received().begin(), dispatch.received().end());
  }
  return items;
}

}  // namespace rondo::comm
