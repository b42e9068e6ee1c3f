#include "kernels/cuda/stream.hpp"

#include <chrono>
#include <cstring>
#include <limits>
#include <thread>

#include "core/error.hpp"

namespace rondo::cuda {

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // The runtime would otherwise report it again, for the next launch.
  throw failure("the GPU failed to {}: {}", action, cudaGetErrorString(status));
}

int to_int(std::size_t size) {
  if (size <= std::numeric_limits<int>::max()) return static_cast<int>(size);
  throw bad_input("a batch has {} rows, ids or edges, and a GPU takes 2³¹; lower --batch-size",
                  size);
}

Stream::Stream(Memory& memory, Priority priority, std::function<void(double)> on_delay)
    : memory_(memory), on_delay_(std::move(on_delay)) {
  cudaStream_t stream = nullptr;
  // CUDA's default priority is 0, and a lower number goes first.
  check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking,
                                     priority == Priority::high ? -1 : 0),
        "create a stream");
  stream_.reset(stream);
  for (Slab& slab : slabs_) {
    void* bytes = nullptr;
    check(cudaHostAlloc(&bytes, kSlabBytes, cudaHostAllocDefault), "allocate pinned memory");
    slab.bytes.reset(static_cast<std::byte*>(bytes));
    slab.is_free = make_event();
  }
}

Stream& Stream::current() {
  if (innermost == nullptr) throw failure("only the thread that opened a GPU may use it");
  return *innermost;
}

Stream::Event Stream::make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "create an event");
  return Event(event);
}

void Stream::record(const Event& event) {
  check(cudaEventRecord(event.get(), stream_.get()), "record an event");
}

void Stream::wait_for(const Event& event) {
  // A blocking wait could have no deadline, so this polls.
  const auto start = std::chrono::steady_clock::now();
  cudaError_t status = cudaSuccess;
  while ((status = cudaEventQuery(event.get())) == cudaErrorNotReady) {
    cudaGetLastError();
    on_delay_(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    std::this_thread::yield();
  }
  check(status, "run a kernel or a copy");
}

void Stream::wait() {
  record(mark_);
  wait_for(mark_);
}

void Stream::follow(Stream& other) {
  other.record(other.mark_);
  check(cudaStreamWaitEvent(stream_.get(), other.mark_.get(), 0), "order two streams");
}

std::byte* Stream::stage(std::size_t bytes) {
  if (slab_used_ + bytes > kSlabBytes) {
    record(slabs_[slab_].is_free);
    slab_ = (slab_ + 1) % slabs_.size();
    slab_used_ = 0;
    wait_for(slabs_[slab_].is_free);
  }
  return slabs_[slab_].bytes.get() + std::exchange(slab_used_, slab_used_ + round_up(bytes, 256));
}

void Stream::upload(std::span<const std::byte> source, void* target) {
  for (std::size_t done = 0; done < source.size(); done += kSlabBytes) {
    const std::size_t bytes = std::min(kSlabBytes, source.size() - done);
    std::byte* const staged = stage(bytes);
    std::memcpy(staged, &source[done], bytes);
    check(cudaMemcpyAsync(static_cast<std::byte*>(target) + done, staged, bytes,
                          cudaMemcpyHostToDevice, stream_.get()),
          "copy from the host");
  }
}

void Stream::download(const void* source, std::span<std::byte> target) {
  for (std::size_t done = 0; done < target.size(); done += kSlabBytes) {
    const std::size_t bytes = std::min(kSlabBytes, target.size() - done);
    std::byte* const staged = stage(bytes);
    check(cudaMemcpyAsync(staged, static_cast<const std::byte*>(source) + done, bytes,
                          cudaMemcpyDeviceToHost, stream_.get()),
          "copy to the host");
    wait();
    std::memcpy(&target[done], staged, bytes);
  }
}

}  // namespace rondo::cuda
