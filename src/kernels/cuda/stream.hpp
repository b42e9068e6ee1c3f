// A CUDA stream, with the pinned memory through which it copies, and its kernels' scratch memory.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <utility>

#include <cuda_runtime_api.h>

#include "core/buffer.hpp"

namespace rondo::cuda {

/// Throws unless `status` is a success. `action` completes "the GPU failed to ...".
void check(cudaError_t status, const char* action);

/// Returns a size as the `int` that cuBLAS and CUB take, or throws if it is too large.
int to_int(std::size_t size);

class Stream {
 public:
  enum class Priority { low, high };

  /// While the host waits, the stream keeps calling `on_delay(seconds so far)`, which may throw.
  Stream(Memory& memory, Priority priority, std::function<void(double)> on_delay);

  /// Returns the stream on which the calling thread queues kernels, which its innermost `Scope` has
  /// set. Throws if there is none.
  static Stream& current();

  class Scope {
   public:
    explicit Scope(Stream& stream) : outer_(std::exchange(innermost, &stream)) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { innermost = outer_; }

   private:
    Stream* outer_;
  };

  cudaStream_t handle() const { return stream_.get(); }

  // These two do what those of `kernels::Gpu` do.
  void upload(std::span<const std::byte> source, void* target);
  void download(const void* source, std::span<std::byte> target);

  /// Blocks the host until the queued work is done.
  void wait();
  /// Makes later work on this stream follow what `other` has queued so far.
  void follow(Stream& other);

  void release_scratch() { scratch_.clear(); }

 private:
  friend class Scratch;

  struct Destroy {
    void operator()(cudaStream_t stream) const { cudaStreamDestroy(stream); }
    void operator()(cudaEvent_t event) const { cudaEventDestroy(event); }
    void operator()(std::byte* pinned) const { cudaFreeHost(pinned); }
  };
  using Event = std::unique_ptr<CUevent_st, Destroy>;

  /// Only a copy from or to pinned memory lets the host go on. So copies pass through a ring of
  /// pinned slabs, each of which has an event that marks the end of its last use.
  struct Slab {
    std::unique_ptr<std::byte, Destroy> bytes;
    Event is_free;
  };
  static constexpr std::size_t kSlabBytes = 4U << 20U;

  static Event make_event();
  void record(const Event& event);
  void wait_for(const Event& event);
  /// Returns up to `kSlabBytes` of pinned memory that no queued copy uses.
  std::byte* stage(std::size_t bytes);

  static inline thread_local Stream* innermost = nullptr;

  Memory& memory_;
  std::function<void(double)> on_delay_;
  std::unique_ptr<CUstream_st, Destroy> stream_;
  Event mark_ = make_event();
  std::array<Slab, 4> slabs_;
  std::size_t slab_ = 0;
  std::size_t slab_used_ = 0;
  std::deque<Buffer<std::byte>> scratch_;
  std::size_t scratch_used_ = 0;
};

/// Lends the current stream's scratch memory until the end of a scope. Kernels that are still
/// queued by then are safe, since the next borrower's kernels run after them.
class Scratch {
 public:
  Scratch() = default;
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { stream_.scratch_used_ = first_; }

  /// Returns uninitialised memory on the GPU.
  template <class T>
  std::span<T> take(std::size_t count) {
    if (stream_.scratch_used_ == stream_.scratch_.size())
      stream_.scratch_.emplace_back(stream_.memory_);
    Buffer<std::byte>& buffer = stream_.scratch_[stream_.scratch_used_++];
    buffer.reset(count * sizeof(T));
    return {reinterpret_cast<T*>(buffer.data()), count};
  }

  template <class T>
  MatrixView<T> take(std::size_t rows, std::size_t columns) {
    return {take<T>(rows * columns).data(), rows, columns};
  }

 private:
  Stream& stream_ = Stream::current();
  std::size_t first_ = stream_.scratch_used_;
};

/// Waits for the current stream, and returns one value from the GPU's memory.
template <class T>
T fetch(const T* source) {
  T value{};
  Stream::current().download(source, std::as_writable_bytes(std::span(&value, 1)));
  return value;
}

}  // namespace rondo::cuda
