#include "io/io_queue.hpp"

#include <cerrno>
#include <condition_variable>
#include <deque>
#include <thread>

#include <liburing.h>
#include <unistd.h>

namespace rondo::io {
namespace {

class UringQueue final : public IoQueue {
 public:
  UringQueue() : is_open_(io_uring_queue_init(ReadPolicy::kMaxDepth, &ring_, 0) == 0) {}
  ~UringQueue() override {
    if (!is_open_) return;
    while (pending() > 0 && submit(true) == 0) reap();
    io_uring_queue_exit(&ring_);
  }

  /// Kernels before 5.6 have the ring, but not its plain reads and writes.
  bool is_usable() const { return is_open_ && (ring_.features & IORING_FEAT_RW_CUR_POS) != 0; }

  void progress(bool waits) override {
    if (const int cause = submit(waits))
      throw failure("io_uring has failed: {}", describe_errno(cause));
    reap();
  }

 private:
  void enqueue(Transfer& transfer) override {
    io_uring_sqe* const entry = io_uring_get_sqe(&ring_);
    // A request holds at most 1 GiB. A longer transfer falls short, and `confirm` completes it.
    const auto size = static_cast<unsigned>(std::min(transfer.bytes.size(), std::size_t{1} << 30U));
    io_uring_prep_rw(transfer.is_write ? IORING_OP_WRITE : IORING_OP_READ, entry,
                     transfer.file->direct.descriptor(), transfer.bytes.data(), size,
                     transfer.offset);
    io_uring_sqe_set_data(entry, &transfer);
  }

  /// Submits the queued requests, and returns an errno, or 0 on success.
  int submit(bool waits) {
    int result = 0;
    do {
      result = io_uring_submit_and_wait(&ring_, waits ? 1 : 0);
    } while (result == -EINTR || result == -EAGAIN);
    return std::max(-result, 0);
  }

  /// Records the result of every completed request.
  void reap() {
    for (io_uring_cqe* entry = nullptr; io_uring_peek_cqe(&ring_, &entry) == 0;
         io_uring_cqe_seen(&ring_, entry)) {
      end(*static_cast<Transfer*>(io_uring_cqe_get_data(entry)), entry->res);
    }
  }

  io_uring ring_{};
  bool is_open_;
};

/// Runs each transfer as a blocking call on one of up to 32 threads, which start on demand.
class ThreadQueue final : public IoQueue {
 public:
  ~ThreadQueue() override {
    {
      const std::lock_guard lock(mutex_);
      is_ending_ = true;
    }
    has_work_.notify_all();
  }

  void progress(bool waits) override {
    std::unique_lock lock(mutex_);
    has_results_.wait(lock, [&] { return !waits || !results_.empty(); });
    for (const auto& [transfer, result] : results_) end(*transfer, result);
    results_.clear();
  }

 private:
  static constexpr std::size_t kMaxThreads = 32;

  void enqueue(Transfer& transfer) override {
    {
      const std::lock_guard lock(mutex_);
      waiting_.push_back(&transfer);
    }
    has_work_.notify_one();
    if (threads_.size() < std::min(pending(), kMaxThreads))
      threads_.emplace_back([this] { work(); });
  }

  static std::int64_t run(const Transfer& transfer) {
    const int descriptor = transfer.file->direct.descriptor();
    const auto offset = static_cast<off_t>(transfer.offset);
    const std::span<std::byte> bytes = transfer.bytes;
    const ssize_t count = transfer.is_write ? pwrite(descriptor, bytes.data(), bytes.size(), offset)
                                            : pread(descriptor, bytes.data(), bytes.size(), offset);
    return count < 0 ? -errno : count;
  }

  void work() {
    for (std::unique_lock lock(mutex_);;) {
      has_work_.wait(lock, [&] { return is_ending_ || !waiting_.empty(); });
      if (is_ending_) return;
      Transfer* const transfer = waiting_.front();
      waiting_.pop_front();
      lock.unlock();
      const std::int64_t result = run(*transfer);
      lock.lock();
      results_.emplace_back(transfer, result);
      has_results_.notify_one();
    }
  }

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_results_;
  std::deque<Transfer*> waiting_;
  std::vector<std::pair<Transfer*, std::int64_t>> results_;
  bool is_ending_ = false;
  std::vector<std::jthread> threads_;  // These come last, so that they are joined first.
};

}  // namespace

void Transfer::confirm() const {
  if (result == std::ssize(bytes)) return;
  if (result < 0 && result != -EINTR && result != -EAGAIN) {
    throw failure("{}: cannot {}: {}", file->direct.path().string(), is_write ? "write" : "read",
                  describe_errno(static_cast<int>(-result)));
  }
  if (is_write) return file->buffered.write(offset, bytes);
  if (offset + bytes.size() > file->buffered.size()) {
    throw failure("{}: cannot read: the file ends too soon", file->direct.path().string());
  }
  file->buffered.read(offset, bytes);
}

std::unique_ptr<IoQueue> make_uring_queue() {
  auto queue = std::make_unique<UringQueue>();
  return queue->is_usable() ? std::move(queue) : nullptr;
}

std::unique_ptr<IoQueue> make_thread_queue() { return std::make_unique<ThreadQueue>(); }

}  // namespace rondo::io
