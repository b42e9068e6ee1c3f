// The first half of a request and response between ranks, such as a look-up in a sharded table. The
// requests are grouped by destination with a counting sort, and then exchanged all-to-all.
#pragma once

#include "comm/collectives.hpp"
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
    counts_.assign(transfers.comm().size(), 0);
    places_.reset(requests.size());
    for (std::size_t i = 0; i < requests.size(); ++i) ++counts_[places_[i] = destination(i)];
    routes_ = Routes::from_counts(transfers.comm(), counts_);

    // From here on, `counts_` holds each rank's next free place in `sent_`.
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
  /// Returns this rank's requests, grouped by destination. The answers come back in this order.
  std::span<const Request> sent() const { return sent_.span(); }
  /// Returns the requests that this rank must answer, grouped by source.
  std::span<const Request> received() const { return received_.span(); }
  /// Returns the index of request i in `sent`.
  std::uint32_t place_of(std::size_t i) const { return places_[i]; }
  std::span<const std::uint32_t> places() const { return places_.span(); }

 private:
  std::vector<std::uint64_t> counts_;
  Routes routes_;
  Buffer<std::uint32_t> places_;
  Buffer<Request> sent_;
  Buffer<Request> received_;
};

}  // namespace rondo::comm
