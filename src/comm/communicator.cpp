#include "comm/communicator.hpp"

#include <chrono>
#include <thread>

#include "comm/group.hpp"
#include "core/timeline.hpp"

namespace rondo::comm {
namespace {

/// Starts a collective, which is given as a member of `Requests`, and waits until it is complete.
template <class Collective, class... Arguments>
void run(const Communicator& comm, Collective start, Arguments... arguments) {
  const std::unique_ptr<Requests> requests = comm.group().make_requests();
  std::invoke(start, *requests, arguments...);
  comm.wait_until([&] { return requests->poll(); });
}

}  // namespace

Communicator::Communicator(std::shared_ptr<Group> group, const Limits& limits)
    : group_(std::move(group)), limits_(limits), rank_(group_->rank()), size_(group_->size()) {}

Communicator Communicator::split(int colour, int order) const {
  barrier();  // Splitting blocks without a deadline, so first make sure that all ranks are here.
  return {group_->split(colour, order), limits_};
}

Communicator Communicator::split_by_host() const {
  barrier();
  return {group_->split_by_host(), limits_};
}

void Communicator::barrier() const { run(*this, &Requests::barrier); }

void Communicator::broadcast(std::span<std::byte> bytes, int root) const {
  for_each_chunk(bytes, limits_,
                 [&](auto chunk) { run(*this, &Requests::broadcast, chunk, root); });
}

void Communicator::all_reduce(Numbers values, ReduceOp op) const {
  const auto reduce = [&](auto chunk) { run(*this, &Requests::all_reduce, chunk, op); };
  std::visit([&](auto numbers) { for_each_chunk(numbers, limits_, reduce); }, values);
}

void Communicator::all_gather(std::span<const std::byte> mine, std::span<std::byte> all) const {
  run(*this, &Requests::all_gather, mine, all);
}

void Communicator::all_to_all(std::span<const std::uint64_t> outgoing,
                              std::span<std::uint64_t> incoming) const {
  run(*this, &Requests::all_to_all, outgoing.data(), incoming.data());
}

void Communicator::blocking_sum(std::span<float> values) const {
  for_each_chunk(values, limits_, [&](std::span<float> chunk) { group_->blocking_sum(chunk); });
}

void Communicator::wait_until(const std::function<bool()>& poll) const {
  // A wait spins at first, then yields its core between polls, and finally sleeps between them.
  constexpr double spin_seconds = 20e-6;
  constexpr double yield_seconds = 0.02;
  if (poll()) return;
  timeline::Wait wait;
  while (!poll()) {
    const double waited = wait.tick();
    if (waited < spin_seconds) continue;
    if (waited > limits_.timeout_seconds) {
      throw Timeout(failure("waited {} s in phase {} (see --timeout)", limits_.timeout_seconds,
                            timeline::phase()));
    }
    // MPI moves data only inside its calls. If `poll` just reads shared memory, a rank that waits
    // for one of our messages would otherwise never get it.
    group_->make_progress();
    if (waited < yield_seconds) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
  }
}

}  // namespace rondo::comm
