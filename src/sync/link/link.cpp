#include "sync/link/link.hpp"

#include "core/run_context.hpp"
#include "core/timer.hpp"

namespace rondo::sync {

bool is_silent() { return RunContext::current().heartbeats.are_overdue; }

void Link::post(Contribution mine) {
  posted_ = mine.kind;
  Bytes whole;
  comm::stream_to_root(site_, mine.updates, [&](std::span<const std::byte> updates) {
    wire::Writer(whole).write_raw(updates);
  });
  mine.updates = std::move(whole);
  send(mine);
}

Delivery Link::collect(const OnSilence& on_silence) {
  Delivery delivery = receive(on_silence);
  share(delivery);
  if (delivery.outcome.kind != posted_) {
    throw failure("in round {}, this site has come to {}, and the others to {}", rounds_ + 1,
                  posted_.describe(), delivery.outcome.kind.describe());
  }
  const Traffic before = std::exchange(recorded_, traffic());
  records_.push_back({++rounds_, delivery.outcome.members, recorded_.sent - before.sent,
                      recorded_.received - before.received});
  return delivery;
}

void Link::wait(const std::function<bool(double)>& advance,
                const std::function<void(double)>& meanwhile) const {
  constexpr double seconds_between_checks = 0.25;
  for (const Stopwatch watch;;) {
    bool is_done = false;
    comm::on_root(site_, [&] { is_done = advance(seconds_between_checks); });
    if (comm::broadcast(site_, is_done)) return;
    meanwhile(watch.seconds());
  }
}

}  // namespace rondo::sync
