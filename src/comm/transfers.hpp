// Non-blocking point-to-point messages, like `MPI_Isend` and `MPI_Irecv` with one `MPI_Waitall`.
// MPI moves data only inside its calls, so to overlap a transfer with computation, either poll it
// or let a background thread do that.
#pragma once

#include <future>
#include <thread>

#include "comm/group.hpp"

namespace rondo::comm {

/// Over TCP, Open MPI sends a message of up to 64 KiB at once. For a longer one it first asks the
/// receiver, which takes a round trip. This size leaves room for its header.
inline constexpr std::size_t kEagerBytes = 63U << 10U;

struct Traffic {
  std::uint64_t messages = 0;
  std::uint64_t bytes = 0;

  Traffic operator+(Traffic other) const {
    return {messages + other.messages, bytes + other.bytes};
  }
  Traffic operator-(Traffic other) const {
    return {messages - other.messages, bytes - other.bytes};
  }
};

/// A set of messages in flight. Both ends must know a message's size, and an empty one is not sent.
/// Buffers must live until `done` returns true. The destructor cancels unfinished receives, which
/// only an error leaves behind.
class Transfers {
 public:
  explicit Transfers(Communicator comm)
      : comm_(std::move(comm)), requests_(comm_.group().make_requests()) {}

  /// Returns the total that this thread has passed to `send`, over all objects.
  static Traffic sent() { return total_sent; }

  const Communicator& comm() const { return comm_; }

  void send(std::span<const std::byte> bytes, int to, int tag = 0);
  void receive(std::span<std::byte> bytes, int from, int tag = 0);
  /// Collective. Starts to sum `values` in place, with the MPI library's own all-reduce.
  void sum(std::span<float> values);

  /// Moves data, and returns true if everything that was started is complete.
  bool done() { return requests().poll(); }
  /// Waits until `done`. Between polls it calls `meanwhile`, if given, to keep other traffic
  /// moving.
  void wait(const std::function<void()>& meanwhile = {});
  /// Starts a thread that polls until the next call on this object, so that the data moves while
  /// the caller computes.
  void continue_in_background();
  /// Waits like `wait`, but ignores any error. It is for a destructor that will free the buffers.
  void drain() noexcept;

 private:
  /// Returns the requests, after ending the background thread, if any. Throws what that has thrown.
  Requests& requests();

  static inline thread_local Traffic total_sent;

  const Communicator comm_;
  std::unique_ptr<Requests> requests_;
  std::shared_future<void> poller_result_;
  std::jthread poller_;  // This comes last, so that the thread ends before the requests go.
};

}  // namespace rondo::comm
