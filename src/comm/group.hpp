// The interface behind a `Communicator`. It has two implementations: mpi_group.cpp for ranks that
// talk through MPI, and single_rank.cpp for a process that works alone and never calls MPI.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "comm/communicator.hpp"

namespace rondo::comm {

/// Non-blocking operations that complete together. Their buffers must live until `poll` has
/// returned true. The destructor cancels the receives that are unfinished.
class Requests {
 public:
  virtual ~Requests() = default;

  /// Each of these three calls takes at most as many elements as an `int` can count.
  virtual void send(std::span<const std::byte> bytes, int to, int tag) = 0;
  virtual void receive(std::span<std::byte> bytes, int from, int tag) = 0;
  /// Collective. Starts to replace the values with their sums over all ranks.
  virtual void sum(std::span<float> values) = 0;

  /// Moves data, and returns true if every operation that was started is complete.
  virtual bool poll() = 0;
};

/// The members mean what those of `Communicator` with the same names do. `caller` is the
/// communicator on which the call was made; it supplies the deadline and the size of messages.
class Group {
 public:
  virtual ~Group() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;

  virtual std::shared_ptr<Group> split(int colour, int order) = 0;
  virtual std::shared_ptr<Group> split_by_host() = 0;

  virtual void barrier(const Communicator& caller) = 0;
  virtual void broadcast(const Communicator& caller, std::span<std::byte> bytes, int root) = 0;
  virtual void sum(const Communicator& caller, std::span<double> values) = 0;
  virtual void sum(const Communicator& caller, std::span<std::uint64_t> values) = 0;
  virtual void max(const Communicator& caller, std::span<double> values) = 0;
  virtual void bit_or(const Communicator& caller, std::span<std::uint64_t> words) = 0;
  virtual void all_gather(const Communicator& caller, std::span<const std::byte> mine,
                          std::span<std::byte> all) = 0;
  virtual void all_to_all(const Communicator& caller, std::span<const std::uint64_t> outgoing,
                          std::span<std::uint64_t> incoming) = 0;
  virtual void blocking_sum(const Communicator& caller, std::span<float> values) = 0;

  /// Returns an empty set of requests, which must not outlive this group.
  virtual std::unique_ptr<Requests> make_requests() = 0;
  /// Moves queued messages on, while this rank waits for something else.
  virtual void make_progress() = 0;
};

/// Calls `visit(piece)` on consecutive pieces of `values` that each fit one message.
template <class T, class Visit>
void for_each_chunk(std::span<T> values, const Limits& limits, const Visit& visit) {
  const std::size_t most = std::max<std::size_t>(1, limits.max_message_bytes / sizeof(T));
  for (std::size_t first = 0; first < values.size(); first += most) {
    visit(values.subspan(first, std::min(most, values.size() - first)));
  }
}

}  // namespace rondo::comm
