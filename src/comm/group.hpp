// The transport behind a `Communicator`. A transport only starts operations and says when they are
// complete; `Communicator` and `Transfers` add the chunking and the deadlines. There are two:
// mpi_group.cpp for ranks that talk through MPI, and single_rank.cpp for a process that works
// alone.
#pragma once

#include <algorithm>

#include "comm/communicator.hpp"

namespace rondo::comm {

/// A set of non-blocking operations, each like the MPI call of the same name. A buffer has at most
/// as many elements as an `int` can count, and must live until `poll` has returned true. The
/// destructor cancels the receives that are unfinished.
class Requests {
 public:
  virtual ~Requests() = default;

  /// A message is never empty.
  virtual void send(std::span<const std::byte> bytes, int to, int tag) = 0;
  virtual void receive(std::span<std::byte> bytes, int from, int tag) = 0;

  // Collective. These start what the members of `Communicator` with the same names run to the end.
  virtual void barrier() = 0;
  virtual void broadcast(std::span<std::byte> bytes, int root) = 0;
  virtual void all_reduce(Numbers values, ReduceOp op) = 0;
  virtual void all_gather(std::span<const std::byte> mine, std::span<std::byte> all) = 0;
  virtual void all_to_all(const std::uint64_t* outgoing, std::uint64_t* incoming) = 0;

  /// Moves data, and returns true if every operation that was started is complete.
  virtual bool poll() = 0;
};

class Group {
 public:
  virtual ~Group() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;

  // Collective. These mean the same as in `Communicator`, and block without a deadline.
  virtual std::shared_ptr<Group> split(int colour, int order) = 0;
  virtual std::shared_ptr<Group> split_by_host() = 0;
  virtual void blocking_sum(std::span<float> values) = 0;

  /// Returns an empty set of requests, which must not outlive this group.
  virtual std::unique_ptr<Requests> make_requests() = 0;
  /// Advances the messages in flight, while this rank waits for something else.
  virtual void make_progress() = 0;
};

/// Calls `visit(chunk)` on consecutive chunks of `values`, each of which fits one message.
template <class T, class Visit>
void for_each_chunk(std::span<T> values, const Limits& limits, const Visit& visit) {
  const std::size_t most = std::max<std::size_t>(1, limits.max_message_bytes / sizeof(T));
  for (std::size_t first = 0; first < values.size(); first += most) {
    visit(values.subspan(first, std::min(most, values.size() - first)));
  }
}

}  // namespace rondo::comm
