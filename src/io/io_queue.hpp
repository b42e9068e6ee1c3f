// Reads and writes that run while the caller goes on. One thread uses a queue at a time.
#pragma once

#include <memory>

#include "io/disk.hpp"

namespace rondo::io {

struct Transfer {
  const DiskFile* file = nullptr;
  bool is_write = false;
  std::uint64_t offset = 0;
  std::span<std::byte> bytes{};

  bool is_pending = false;
  std::int64_t result = 0;  ///< The bytes moved, or the negative of an errno.

  /// Once it is no longer pending. Completes one that fell short, or throws.
  void confirm() const;
};

class IoQueue {
 public:
  /// Waits for the transfers that are under way.
  virtual ~IoQueue() = default;

  /// At most `ReadPolicy::kMaxDepth` may be pending. The transfer must stay in place until then.
  void add(Transfer& transfer) {
    transfer.is_pending = true;
    ++pending_;
    enqueue(transfer);
  }
  /// Starts what was added, and notes what has ended. With `waits`, that is at least one.
  virtual void progress(bool waits) = 0;
  std::size_t pending() const { return pending_; }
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

/// Null if the system does not offer io_uring, as in many containers.
std::unique_ptr<IoQueue> make_uring_queue();
std::unique_ptr<IoQueue> make_thread_queue();

}  // namespace rondo::io
