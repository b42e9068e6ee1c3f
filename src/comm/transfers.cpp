#include "comm/transfers.hpp"

#include <chrono>

namespace rondo::comm {

Requests& Transfers::requests() {
  poller_ = {};
  if (poller_result_.valid()) poller_result_.get();
  return *requests_;
}

void Transfers::send(std::span<const std::byte> bytes, int to, int tag) {
  for_each_chunk(bytes, comm_.limits(), [&](std::span<const std::byte> chunk) {
    requests().send(chunk, to, tag);
    total_sent = total_sent + Traffic{1, chunk.size()};
  });
}

void Transfers::receive(std::span<std::byte> bytes, int from, int tag) {
  for_each_chunk(bytes, comm_.limits(), [&](auto chunk) { requests().receive(chunk, from, tag); });
}

void Transfers::sum(std::span<float> values) {
  for_each_chunk(values, comm_.limits(),
                 [&](auto chunk) { requests().all_reduce(chunk, ReduceOp::sum); });
}

void Transfers::wait(const std::function<void()>& meanwhile) {
  comm_.wait_until([&] {
    if (meanwhile) meanwhile();
    return done();
  });
}

void Transfers::continue_in_background() {
  if (done()) return;
  std::packaged_task<void(std::stop_token)> task(
      [&pending = *requests_](const std::stop_token& token) {
        while (!token.stop_requested() && !pending.poll())
          std::this_thread::sleep_for(std::chrono::microseconds(100));
      });
  poller_result_ = task.get_future();
  poller_ = std::jthread(std::move(task));
}

void Transfers::drain() noexcept {
  // While an exception unwinds, the other ranks may never send, so the wait is kept short.
  const double seconds = std::uncaught_exceptions() > 0 ? 10 : comm_.limits().timeout_seconds;
  try {
    comm_.with({seconds}).wait_until([&] { return done(); });
  } catch (const std::exception&) {
    // The job is already failing, or its next wait will report the fault.
  }
}

}  // namespace rondo::comm
