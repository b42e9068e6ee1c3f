// The host launcher is a simulated GPU, on which the CUDA back end's own sources run in the tests
// (docs/gpu.md). It takes the place of nvcc's launches, and of the CUDA runtime, CUB, cuBLAS and
// NCCL. It is stricter than a GPU, so that faults which a GPU might hide by its timing fail every
// time.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <type_traits>

#include "kernels/cuda/stream.hpp"

#define RONDO_DEVICE

namespace rondo::host_launcher {

/// Prints what the back end has done wrong, and ends the process.
[[noreturn]] void fault(const std::string& what);

/// Queues work, which runs only once the host waits for it. Only such work can touch the GPU's
/// memory.
void enqueue(cudaStream_t stream, std::function<void()> work);
/// Runs all that is queued on a stream.
void synchronize(cudaStream_t stream);

/// Faults unless these bytes lie within one allocation of the GPU's memory.
void require_on_gpu(const void* data, std::size_t bytes, const char* what);
/// Faults if a word of a kernel's arguments points to host memory that is not pinned.
void require_no_host_pointer(std::span<const std::byte> arguments);

/// Calls `body(i)` for each i in [0, count), in a shuffled order, on several threads.
void run_shuffled(std::size_t count, const std::function<void(std::size_t)>& body);

}  // namespace rondo::host_launcher

namespace rondo::cuda {

template <class Body>
void launch(std::size_t count, Body body) {
  static_assert(std::is_trivially_copyable_v<Body> && sizeof(Body) <= 4096,
                "CUDA copies a kernel's arguments as at most 4 KiB of bytes");
  if (count == 0) return;
    // Without this builtin, stale bytes between the arguments could pass for pointers.
#if __has_builtin(__builtin_clear_padding)
  __builtin_clear_padding(&body);
  host_launcher::require_no_host_pointer(std::as_bytes(std::span(&body, 1)));
#endif
  host_launcher::enqueue(Stream::current().handle(),
                         [=] { host_launcher::run_shuffled(count, body); });
}

}  // namespace rondo::cuda
