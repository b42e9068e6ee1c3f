// The slow link. In an exchange, each site's first rank sends one message to those of all others.
#pragma once

#include "comm/sites.hpp"

namespace rondo::comm {

using Message = std::vector<std::byte>;

struct LinkSpeed {
  double latency = 0;  ///< Seconds, one way.
  double bytes_a_second = 0;
};

/// All sites make the same exchanges, one at a time. `post` and `collect` are collective on a site.
class Link {
 public:
  /// Collective.
  explicit Link(const Sites& sites);

  /// Starts to send the bytes of the site's ranks, joined in their order.
  void post(const Message& mine);
  /// Moves the exchange on. True on the site's first rank once it is complete, and always on the
  /// others.
  bool poll();
  /// Returns each site's message, this one's too. While it waits and `is_silent` at the site, it
  /// keeps calling `in_silence`.
  std::vector<Message> collect(const std::function<void()>& in_silence = {});

  /// Collective. With some exchanges of up to a megabyte. All sites get the slowest figures.
  LinkSpeed measure();

  /// By this rank.
  std::uint64_t sent_bytes() const { return sent_bytes_; }

 private:
  double time_exchange(std::size_t bytes);

  const Sites& sites_;
  std::vector<std::uint64_t> sizes_;
  std::vector<Message> messages_;
  bool awaits_sizes_ = false;
  std::uint64_t sent_bytes_ = 0;
  Transfers sends_;
  Transfers receives_;
};

/// Whether this rank has heard no heartbeat for a third of the watchdog's deadline. When a link is
/// down, some rank of each site has not.
bool is_silent();

}  // namespace rondo::comm
