// A group of ranks and the collective operations on it, like an MPI communicator. Unlike in MPI,
// every wait for another rank has a deadline, and a buffer may have any size. collectives.hpp adds
// typed helpers, and transfers.hpp adds point-to-point messages.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <variant>

#include "core/error.hpp"

namespace rondo::comm {

struct Limits {
  /// The longest time that a rank waits for another one.
  double timeout_seconds = 1800;
  /// A longer buffer is sent in chunks of this size, because MPI counts with an `int`.
  std::size_t max_message_bytes = std::size_t{1} << 30U;
  /// More ranks than this exchange embeddings in two hops (routing_hop.hpp). The cost model of
  /// docs/scaling.md has the saved messages outweigh the added bytes from about here.
  int most_direct_ranks = 64;
};

/// A wait for another rank has passed its deadline.
using Timeout = ErrorOf<struct TimeoutTag>;

enum class ReduceOp { sum, max, bit_or };

/// A buffer of one of the types that an all-reduce can combine.
using Numbers = std::variant<std::span<float>, std::span<double>, std::span<std::uint64_t>>;

class Group;

/// A cheap handle, whose copies refer to the same group of ranks. All of those ranks must make the
/// same collective calls in the same order, from the main thread.
class Communicator {
 public:
  /// Returns a group of this process alone. It never calls MPI, so it needs no launcher.
  static Communicator alone(const Limits& limits = {});
  Communicator(std::shared_ptr<Group> group, const Limits& limits);

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool is_root() const { return rank_ == 0; }
  const Limits& limits() const { return limits_; }
  /// Returns the transport behind this handle. Only this module has a use for it.
  Group& group() const { return *group_; }

  /// Returns the same group with other limits, which the groups that are split from it inherit.
  Communicator with(const Limits& limits) const { return {group_, limits}; }
  /// Collective. Returns the ranks that passed the same `colour`, sorted by `order` and then by
  /// their rank here, as `MPI_Comm_split` does.
  Communicator split(int colour, int order = 0) const;
  /// Collective. Returns the ranks that run on the same machine as this one.
  Communicator split_by_host() const;
  /// Collective. Returns the same ranks as a new group, whose messages cannot mix with this one's.
  Communicator duplicate() const { return split(0); }

  /// Collective. Returns once all ranks have called it.
  void barrier() const;
  /// Collective. Overwrites `bytes`, which has the same size on all ranks, with those of `root`.
  void broadcast(std::span<std::byte> bytes, int root = 0) const;

  /// Collective. Combines all ranks' `values` in place, element by element. This and its shorthands
  /// below are for counts and metrics; gradients go through reduction.hpp.
  void all_reduce(Numbers values, ReduceOp op) const;
  void sum(std::span<double> values) const { all_reduce(values, ReduceOp::sum); }
  void sum(std::span<std::uint64_t> values) const { all_reduce(values, ReduceOp::sum); }
  void max(std::span<double> values) const { all_reduce(values, ReduceOp::max); }
  void bit_or(std::span<std::uint64_t> words) const { all_reduce(words, ReduceOp::bit_or); }

  /// Collective. Fills `all` with each rank's `mine`, in rank order. All ranks pass the same size.
  void all_gather(std::span<const std::byte> mine, std::span<std::byte> all) const;
  /// Collective. Sends `outgoing[r]` to rank r, and receives `incoming[r]` from it.
  void all_to_all(std::span<const std::uint64_t> outgoing, std::span<std::uint64_t> incoming) const;
  /// Collective. Calls the blocking `MPI_Allreduce`, as a baseline for benchmarks and tests. It has
  /// no deadline, so only the watchdog can end its wait.
  void blocking_sum(std::span<float> values) const;

  /// Calls `poll` until it returns true. Throws a `Timeout` if that takes longer than the limit.
  void wait_until(const std::function<bool()>& poll) const;

 private:
  std::shared_ptr<Group> group_;
  Limits limits_;
  int rank_;
  int size_;
};

}  // namespace rondo::comm
