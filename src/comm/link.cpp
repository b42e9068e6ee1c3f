#include "comm/link.hpp"

#include <array>

#include "core/run_context.hpp"
#include "core/timer.hpp"

namespace rondo::comm {

bool is_silent() { return RunContext::current().heartbeats.are_overdue; }

// A longer message would first ask the receiver, which takes a round trip.
Link::Link(const Sites& sites)
    : sites_(sites),
      sizes_(sites.count()),
      sends_(sites.across.duplicate().with({sites.across.limits().timeout_seconds, kEagerBytes})),
      receives_(sends_.comm()) {}

void Link::post(const Message& mine) {
  messages_.assign(sites_.count(), {});
  const Message& own = messages_[sites_.index] = concatenate(sites_.here.world, mine);
  if (!sites_.here.world.is_root()) return;
  sizes_[sites_.index] = own.size();
  for (std::size_t site = 0; site < sites_.count(); ++site) {
    if (site == sites_.index) continue;
    const auto peer = static_cast<int>(site);
    receives_.receive(std::as_writable_bytes(std::span(&sizes_[site], 1)), peer);
    sends_.send(std::as_bytes(std::span(&sizes_[sites_.index], 1)), peer);
    sends_.send(own, peer);
    sent_bytes_ += sizeof(std::uint64_t) + own.size();
  }
  awaits_sizes_ = true;
}

bool Link::poll() {
  if (awaits_sizes_ && receives_.done()) {
    awaits_sizes_ = false;
    for (std::size_t site = 0; site < sites_.count(); ++site) {
      if (site == sites_.index) continue;
      messages_[site].resize(sizes_[site]);
      receives_.receive(messages_[site], static_cast<int>(site));
    }
  }
  const bool has_sent = sends_.done();
  return !awaits_sizes_ && receives_.done() && has_sent;
}

std::vector<Message> Link::collect(const std::function<void()>& in_silence) {
  constexpr double seconds_between_checks = 0.25;
  const Communicator& site = sites_.here.world;
  for (const Stopwatch all;;) {
    const Stopwatch watch;
    site.wait_until([&] { return poll() || watch.seconds() > seconds_between_checks; });
    std::array<std::uint64_t, 2> counts{poll() ? 0U : 1U, is_silent() ? 1U : 0U};
    site.sum(counts);
    if (counts[0] == 0) break;
    if (counts[1] > 0 && in_silence) in_silence();
    if (all.seconds() > site.limits().timeout_seconds) {
      throw Timeout(
          failure("waited {} s for another site (see --timeout)", site.limits().timeout_seconds));
    }
  }
  for (std::size_t other = 0; other < sites_.count(); ++other) {
    if (other != sites_.index) broadcast_all(site, messages_[other]);
  }
  return std::move(messages_);
}

double Link::time_exchange(std::size_t bytes) {
  const Message message(sites_.here.world.is_root() ? bytes : 0);
  const Stopwatch watch;
  post(message);
  collect();
  return watch.seconds();
}

LinkSpeed Link::measure() {
  constexpr std::size_t bytes = 1U << 20U;
  constexpr int pings = 4;
  time_exchange(bytes);  // TCP starts slowly.
  const double loaded = time_exchange(bytes);
  time_exchange(0);
  double idle = 0;
  for (int ping = 0; ping < pings; ++ping) idle += time_exchange(0) / pings;
  std::array slowest{idle, std::max(loaded - idle, loaded / 4)};
  sites_.job.world.max(slowest);
  sent_bytes_ = 0;
  return {slowest[0], bytes / slowest[1]};
}

}  // namespace rondo::comm
