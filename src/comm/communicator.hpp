// A group of ranks, and the collective operations on it. Every wait for another rank has a
// deadline.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "core/error.hpp"

namespace rondo::comm {

struct Limits {
  /// The longest wait for another rank.
  double timeout_seconds = 1800;
  /// Longer messages travel in chunks, since MPI counts with an `int`.
  std::size_t max_message_bytes = std::size_t{1} << 30U;
};

using Timeout = ErrorOf<struct TimeoutTag>;

class Group;

/// A cheap handle: copies name the same group. All ranks of it must make the same collective calls
/// in the same order, from the main thread.
class Communicator {
 public:
  /// A group of this process alone. It makes no MPI call, so it needs no launcher and no session.
  static Communicator alone(const Limits& limits = {});
  /// Wraps an implementation of `Group`, which is private to this module.
  Communicator(std::shared_ptr<Group> group, const Limits& limits);

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool is_root() const { return rank_ == 0; }

  const Limits& limits() const { return limits_; }
  /// Groups made afterwards inherit the limits.
  Communicator with(const Limits& limits) const;

  /// Collective. Ranks of one colour form a group, sorted by `order` and then as they were.
  Communicator split(int colour, int order = 0) const;
  /// Collective. The ranks that share memory with this one.
  Communicator split_by_host() const;
  /// Collective. The same ranks, for a class of traffic that must not mix with the rest.
  Communicator duplicate() const { return split(0); }

  // Collective. Buffers have the same size on all ranks.
  void barrier() const;
  void broadcast(std::span<std::byte> bytes, int root = 0) const;
  void sum(std::span<double> values) const;
  void sum(std::span<std::uint64_t> values) const;
  void max(std::span<double> values) const;
  void bit_or(std::span<std::uint64_t> words) const;
  /// `all` receives each rank's `mine`, in rank order.
  void all_gather(std::span<const std::byte> mine, std::span<std::byte> all) const;
  /// Sends `outgoing[r]` to rank r, and receives `incoming[r]` from it.
  void all_to_all(std::span<const std::uint64_t> outgoing, std::span<std::uint64_t> incoming) const;

  /// Plain `MPI_Allreduce`, to measure against. Only the watchdog ends its wait.
  void blocking_sum(std::span<float> values) const;

  /// Calls `poll` until it returns true. Past the deadline, throws a `Timeout`.
  void wait_until(const std::function<bool()>& poll) const;

 private:
  friend class Transfers;

  std::shared_ptr<Group> group_;
  Limits limits_;
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace rondo::comm
