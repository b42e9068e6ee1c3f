// What a GPU has beyond a device's kernels: copies, queues, pinned memory and collectives. The CUDA
// back end implements it, in a library that is loaded on demand, so the program itself needs no
// driver.
//
// Work runs in the order in which it is queued. Only the thread that opened a GPU may use it.
#pragma once

#include <array>
#include <string>

#include "kernels/device.hpp"

namespace rondo::kernels {

struct GpuInfo {
  int index = 0;    ///< This counts among the GPUs that CUDA_VISIBLE_DEVICES leaves.
  int visible = 0;  ///< The number of those.
  std::string name;
  std::array<char, 16> uuid{};  ///< It is the same in all processes that use this GPU.
  std::size_t total_bytes = 0;
  bool has_nccl = false;  ///< Whether the back end was built with NCCL.
};

/// Connects the GPUs of several ranks. Its functions are collective, and only queue their work.
class GpuGroup {
 public:
  /// One rank makes this, and all ranks pass it to `Gpu::connect`.
  using Id = std::array<char, 128>;

  virtual ~GpuGroup() = default;

  /// Replaces each value by its sum over the ranks.
  virtual void all_reduce(std::span<float> values) = 0;
  /// Sends outgoing[r] to rank r, and receives incoming[r] from it.
  virtual void all_to_all(std::span<const std::span<const float>> outgoing,
                          std::span<const std::span<float>> incoming) = 0;
};

class Gpu : public Device {
 public:
  using Device::Device;

  Gpu* gpu() final { return this; }

  virtual const GpuInfo& info() const = 0;
  /// Returns the memory that no process has taken.
  virtual std::size_t free_bytes() = 0;

  /// Queues a copy to the GPU. The caller may change `source` as soon as this returns.
  virtual void upload(std::span<const std::byte> source, void* target) = 0;
  /// Waits for the work that is queued, and copies from the GPU.
  virtual void download(const void* source, std::span<std::byte> target) = 0;
  /// Waits for all work.
  virtual void wait() = 0;

  /// Queues the kernels and copies of `work` on a second stream. Until the next `join`, they run
  /// concurrently with the main stream, so neither stream may write memory that the other uses.
  virtual void queue_alongside(const std::function<void()>& work) = 0;
  /// Makes all later work, on either stream, follow all earlier work. The host does not wait.
  virtual void join() = 0;

  /// Locks the host's pages of `bytes` in memory, for as long as the result lives. It points to the
  /// address at which kernels can read them.
  virtual std::shared_ptr<void> pin(std::span<std::byte> bytes) = 0;

  // These two need `has_nccl`.
  virtual GpuGroup::Id make_group_id() = 0;
  /// Collective. Forms a group of ranks, which must each have a GPU of their own.
  virtual void connect(const GpuGroup::Id& id, int rank, int ranks) = 0;
  /// Returns the group that `connect` has formed, or else null.
  virtual GpuGroup* group() = 0;
};

struct GpuRequest {
  /// The rank's number among those on its machine. It takes this GPU, modulo the visible ones.
  int local_rank = 0;
  double timeout_seconds = 1800;  ///< A longer wait for the GPU is an error.
};

/// Loads the CUDA back end, and opens a GPU. Throws, and names the cause, if the back end, the
/// driver or a usable GPU is missing.
std::unique_ptr<Gpu> open_gpu(const GpuRequest& request);

/// The back end's library exports one of these, as `rondo_cuda`.
struct GpuModule {
  const char* (*version)();
  std::unique_ptr<Gpu> (*open)(const GpuRequest&);
};

}  // namespace rondo::kernels
