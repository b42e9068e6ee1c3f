// Asynchronous reads and writes of a `DiskFile`, through io_uring or through a pool of threads that
// call pread and pwrite. Only one thread may use a queue at a time.
#pragma once

#include "io/disk.hpp"

namespace rondo::io {

/// One read or write. Its offset, its size and its memory must be aligned for direct I/O.
struct Transfer {
  const DiskFile* file = nullptr;
  bool is_write = false;
  std::uint64_t offset = 0;
  std::span<std::byte> bytes{};

  bool is_pending = false;
  std::int64_t result = 0;  ///< The bytes moved, or the negative of an errno.

  /// Call this once the transfer is no longer pending. It throws if the transfer has failed, and
  /// repeats a short or interrupted one through the page cache.
  void confirm() const;
};

class IoQueue {
 public:
  /// Waits for the transfers that are under way.
  virtual ~IoQueue() = default;

  /// Queues a transfer, which must not move or be destroyed while it is pending. At most
  /// `ReadPolicy::kMaxDepth` may be pending at once.
  void add(Transfer& transfer) {
    transfer.is_pending = true;
    ++pending_;
    enqueue(transfer);
  }
  /// Starts the queued transfers and records those that have finished. If `waits` is true, it
  /// blocks until at least one has.
  virtual void progress(bool waits) = 0;
  std::size_t pending() const { return pending_; }
  /// Waits until no transfer is pending.
  void drain() {
    while (pending_ > 0) progress(true);
  }

 protected:
  virtual void enqueue(Transfer& transfer) = 0;
  void end(Transfer& transfer, std::int64_t result) {
    transfer.result = result;
    transfer.is_pending = false;
    --pending_;
  }

 private:
  std::size_t pending_ = 0;
};

/// Returns null if the system does not offer io_uring, as in many containers.
std::unique_ptr<IoQueue> make_uring_queue();
std::unique_ptr<IoQueue> make_thread_queue();

}  // namespace rondo::io
