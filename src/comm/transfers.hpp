#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "comm/communicator.hpp"

namespace rondo::comm {

/// Up to 64 KiB, Open MPI sends over TCP without first asking the receiver.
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

/// Messages in flight. Both ends know a message's size, and an empty one is not sent. MPI moves
/// data only while it is polled, and buffers must live until `done` returns true.
class Transfers {
 public:
  explicit Transfers(Communicator comm);
  Transfers(Transfers&&) noexcept;
  /// Cancels unfinished receives, which only an error leaves behind.
  ~Transfers();

  /// What this rank has passed to `send` so far.
  static Traffic sent();

  const Communicator& comm() const { return comm_; }

  void send(std::span<const std::byte> bytes, int to, int tag = 0);
  void receive(std::span<std::byte> bytes, int from, int tag = 0);
  /// Collective. Starts the MPI library's own all-reduce.
  void sum(std::span<float> values);

  /// Polls.
  bool done();
  /// Calls `meanwhile`, if any, between polls, to keep other traffic moving.
  void wait(const std::function<void()>& meanwhile = {});
  /// Lets a thread poll until the next call, so that the data moves while this one computes.
  void continue_in_background();
  /// Waits, and ignores any error; for a destructor that is about to free the buffers.
  void drain() noexcept;

 private:
  struct State;

  Communicator comm_;
  std::unique_ptr<State> state_;
};

}  // namespace rondo::comm
