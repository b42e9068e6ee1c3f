// The slow link between sites. In an exchange, each site's first rank gathers one message from its
// site and sends it to the first ranks of all other sites, which broadcast what they receive. So a
// message crosses the link once for each other site, however many ranks the sites have.
#pragma once

#include "comm/sites.hpp"

namespace rondo::comm {

using Message = std::vector<std::byte>;

struct LinkSpeed {
  double latency = 0;  ///< A message takes at least this many seconds, one way.
  double bytes_per_second = 0;
};

/// All sites must make the same exchanges, one at a time. `sites` must outlive the link.
class Link {
 public:
  /// Collective over the job.
  explicit Link(const Sites& sites);

  /// Collective over the site. Starts an exchange, in which the site's message is its ranks' bytes,
  /// joined in rank order.
  void post(const Message& mine);
  /// Advances the exchange without waiting. On the site's first rank, it returns true once the
  /// exchange is complete. On the other ranks, it always does.
  bool poll();
  /// Collective over the site. Waits for the exchange, and returns every site's message, including
  /// this one's. While some rank of the site `is_silent`, all its ranks keep calling `on_silence`.
  std::vector<Message> collect(const std::function<void()>& on_silence = {});

  /// Collective over the job. Times some exchanges of up to 1 MiB. All sites get the figures of the
  /// slowest one, and `sent_bytes` starts again from zero.
  LinkSpeed measure();

  /// Returns the bytes that this rank has sent across the link.
  std::uint64_t sent_bytes() const { return sent_bytes_; }

 private:
  const Sites& sites_;
  std::vector<int> peers_;  // These are the indices of the other sites.
  // These two have an entry for each site. A message's size travels ahead of it.
  std::vector<std::uint64_t> sizes_;
  std::vector<Message> messages_;
  bool awaits_sizes_ = false;
  std::uint64_t sent_bytes_ = 0;
  Transfers sends_;
  Transfers receives_;
};

/// Returns whether this rank has heard no heartbeat for a third of the watchdog's deadline. When
/// the link is down, that holds for some rank of each site.
bool is_silent();

}  // namespace rondo::comm
