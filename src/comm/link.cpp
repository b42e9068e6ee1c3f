#include "comm/link.hpp"

#include <array>

#include "core/run_context.hpp"
#include "core/timer.hpp"

namespace rondo::comm {

bool is_silent() { return RunContext::current().heartbeats.are_overdue; }

// Messages travel in chunks that MPI sends eagerly. A longer one would cost an extra round trip.
Link::Link(const Sites& sites)
    : sites_(sites),
      sizes_(sites.count()),
      sends_(sites.across.duplicate().with({sites.across.limits().timeout_seconds, kEagerBytes})),
      receives_(sends_.comm()) {
  for (std::size_t site = 0; site < sites.count(); ++site) {
    if (site != sites.index) peers_.push_back(static_cast<int>(site));
  }
}

void Link::post(const Message& mine) {
  messages_.assign(sites_.count(), {});
  const Message& own = messages_[sites_.index] = concatenate(sites_.here.world, mine);
  if (!sites_.here.world.is_root()) return;
  sizes_[sites_.index] = own.size();
  for (const int peer : peers_) {
    receives_.receive(std::as_writable_bytes(std::span(&sizes_[peer], 1)), peer);
    sends_.send(std::as_bytes(std::span(&sizes_[sites_.index], 1)), peer);
    sends_.send(own, peer);
    sent_bytes_ += sizeof(std::uint64_t) + own.size();
  }
  awaits_sizes_ = true;
}

bool Link::poll() {
  if (awaits_sizes_ && receives_.done()) {
    awaits_sizes_ = false;
    for (const int peer : peers_) {
      messages_[peer].resize(sizes_[peer]);
      receives_.receive(messages_[peer], peer);
    }
  }
  return sends_.done() && !awaits_sizes_ && receives_.done();
}

std::vector<Message> Link::collect(const std::function<void()>& on_silence) {
  constexpr double seconds_between_checks = 0.25;
  const Communicator& site = sites_.here.world;
  for (const Stopwatch total;;) {
    const Stopwatch watch;
    site.wait_until([&] { return poll() || watch.seconds() > seconds_between_checks; });
    // The site's ranks count how many of them still wait, and how many hear no heartbeat.
    std::array<std::uint64_t, 2> counts{poll() ? 0U : 1U, is_silent() ? 1U : 0U};
    site.sum(counts);
    if (counts[0] == 0) break;
    if (counts[1] > 0 && on_silence) on_silence();
    if (total.seconds() > site.limits().timeout_seconds) {
      throw Timeout(
          failure("waited {} s for another site (see --timeout)", site.limits().timeout_seconds));
    }
  }
  for (const int peer : peers_) broadcast_all(site, messages_[peer]);
  return std::move(messages_);
}

LinkSpeed Link::measure() {
  constexpr std::size_t bytes = 1U << 20U;
  constexpr int pings = 4;
  const auto time_exchange = [&](std::size_t size) {
    const Message message(sites_.here.world.is_root() ? size : 0);
    const Stopwatch watch;
    post(message);
    collect();
    return watch.seconds();
  };
  time_exchange(bytes);  // This takes TCP past its slow start.
  const double loaded = time_exchange(bytes);
  time_exchange(0);  // This brings the sites into step.
  double idle = 0;
  for (int ping = 0; ping < pings; ++ping) idle += time_exchange(0) / pings;
  // On a fast link, the difference of the two times is mostly noise, so it has a lower bound.
  std::array slowest{idle, std::max(loaded - idle, loaded / 4)};
  sites_.job.world.max(slowest);
  sent_bytes_ = 0;
  return {slowest[0], bytes / slowest[1]};
}

}  // namespace rondo::comm
