#include "comm/communicator.hpp"

#include <chrono>
#include <thread>

#include "comm/group.hpp"
#include "core/timeline.hpp"

namespace rondo::comm {

Communicator::Communicator(std::shared_ptr<Group> group, const Limits& limits)
    : group_(std::move(group)), limits_(limits), rank_(group_->rank()), size_(group_->size()) {}

Communicator Communicator::with(const Limits& limits) const { return {group_, limits}; }

Communicator Communicator::split(int colour, int order) const {
  barrier();  // Splitting blocks without a deadline, so first see that everyone has come.
  return {group_->split(colour, order), limits_};
}

Communicator Communicator::split_by_host() const {
  barrier();
  return {group_->split_by_host(), limits_};
}

void Communicator::barrier() const { group_->barrier(*this); }

void Communicator::broadcast(std::span<std::byte> bytes, int root) const {
  group_->broadcast(*this, bytes, root);
}

void Communicator::sum(std::span<double> values) const { group_->sum(*this, values); }

void Communicator::sum(std::span<std::uint64_t> values) const { group_->sum(*this, values); }

void Communicator::max(std::span<double> values) const { group_->max(*this, values); }

void Communicator::bit_or(std::span<std::uint64_t> words) const { group_->bit_or(*this, words); }

void Communicator::all_gather(std::span<const std::byte> mine, std::span<std::byte> all) const {
  group_->all_gather(*this, mine, all);
}

void Communicator::all_to_all(std::span<const std::uint64_t> outgoing,
                              std::span<std::uint64_t> incoming) const {
  group_->all_to_all(*this, outgoing, incoming);
}

void Communicator::blocking_sum(std::span<float> values) const {
  group_->blocking_sum(*this, values);
}

void Communicator::wait_until(const std::function<bool()>& poll) const {
  // A wait spins at first, then offers its core between polls, and at last sleeps between them.
  constexpr double spin_seconds = 20e-6;
  constexpr double awake_seconds = 0.02;
  if (poll()) return;
  timeline::Wait wait;
  while (!poll()) {
    const double waited = wait.tick();
    if (waited < spin_seconds) continue;
    if (waited > limits_.timeout_seconds) {
      throw Timeout(failure("waited {} s in phase {} (see --timeout)", limits_.timeout_seconds,
                            timeline::phase()));
    }
    // A poll of shared memory leaves MPI's queues standing, and another rank may wait for those.
    group_->make_progress();
    if (waited < awake_seconds) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
  }
}

}  // namespace rondo::comm
