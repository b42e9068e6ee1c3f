// Implements `kernels::Gpu` on the CUDA runtime, and exports the library's one symbol.
//
// CUDA's calls that free something wait for the GPU without a deadline. So once a wait has failed,
// the GPU counts as lost: nothing more is freed, and whatever needs it throws that first error.
#include <exception>
#include <tuple>

#include "core/error.hpp"
#include "core/version.hpp"
#include "kernels/cuda/cublas.hpp"
#include "kernels/cuda/discovery.hpp"
#include "kernels/cuda/kernels.hpp"
#include "kernels/cuda/nccl.hpp"
#include "kernels/cuda/stream.hpp"

namespace rondo::cuda {
namespace {

#define RONDO_ENTRY(name) cuda::name,
const kernels::Kernels kKernels{RONDO_FOR_EACH_KERNEL(RONDO_ENTRY)};
#undef RONDO_ENTRY

class CublasMultiplier final : public kernels::Multiplier {
 public:
  explicit CublasMultiplier(const Cublas& cublas) : cublas_(cublas) {}

  void run(const kernels::Product& product) override { cublas_.multiply(product); }

 private:
  const Cublas& cublas_;
};

class SortingDeduplicator final : public kernels::Deduplicator {
 public:
  explicit SortingDeduplicator(Memory& memory) : distinct_(memory) {}

  std::span<const RowId> run(std::span<const RowId> ids, std::span<std::uint32_t> places) override {
    distinct_.reset(ids.size());
    return distinct_.span().first(find_distinct(ids, places, distinct_.span()));
  }

 private:
  Buffer<RowId> distinct_;
};

/// Everything that holds resources of CUDA's, apart from the callers' buffers.
struct Queues {
  Queues(Memory& memory, const std::function<void(double)>& on_delay)
      : main(memory, Stream::Priority::high, on_delay),
        side(memory, Stream::Priority::low, on_delay) {}

  Stream main;
  Stream side;
  Cublas cublas{main.handle()};
};

class CudaGpu final : public kernels::Gpu {
 public:
  explicit CudaGpu(const kernels::GpuRequest& request)
      : Gpu(kKernels),
        timeout_seconds_(request.timeout_seconds),
        info_(select_gpu(request.local_rank)) {}
  CudaGpu(const CudaGpu&) = delete;
  CudaGpu& operator=(const CudaGpu&) = delete;
  ~CudaGpu() override {
    queues_->main.release_scratch();
    queues_->side.release_scratch();
    const bool is_idle = drain();
    // After an error, NCCL may still be disconnecting, and freeing would wait for that too.
    const bool may_free = is_idle && (!group_ || std::uncaught_exceptions() == 0);
    group_.reset();
    if (!may_free) std::ignore = queues_.release();
  }

  void* allocate(std::size_t bytes) override {
    require_alive();
    void* data = nullptr;
    const cudaError_t status = cudaMalloc(&data, bytes);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      throw failure(
          "GPU {} is out of memory: it cannot allocate {} MiB, with {} of its {} MiB free; lower "
          "--batch-size, or make the model smaller",
          info_.index, ceil_div(bytes, 1U << 20U), free_bytes() >> 20U, info_.total_bytes >> 20U);
    }
    check(status, "allocate memory");
    return data;
  }

  void release(void* data) noexcept override {
    if (drain()) cudaFree(data);
  }

  std::unique_ptr<kernels::Multiplier> make_multiplier() override {
    return std::make_unique<CublasMultiplier>(queues_->cublas);
  }
  std::unique_ptr<kernels::Deduplicator> make_deduplicator() override {
    return std::make_unique<SortingDeduplicator>(*this);
  }

  const kernels::GpuInfo& info() const override { return info_; }

  std::size_t free_bytes() override {
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "report its memory");
    return free;
  }

  void upload(std::span<const std::byte> source, void* target) override {
    require_alive();
    Stream::current().upload(source, target);
  }

  void download(const void* source, std::span<std::byte> target) override {
    require_alive();
    Stream::current().download(source, target);
  }

  void wait() override {
    require_alive();
    queues_->main.wait();
    queues_->side.wait();
  }

  void queue_alongside(const std::function<void()>& work) override {
    const Stream::Scope scope(queues_->side);
    work();
  }

  void join() override {
    queues_->main.follow(queues_->side);
    queues_->side.follow(queues_->main);
  }

  std::shared_ptr<void> pin(std::span<std::byte> bytes) override {
    check(cudaHostRegister(bytes.data(), bytes.size(), cudaHostRegisterMapped),
          "pin the host's memory");
    const std::shared_ptr<void> pinned(bytes.data(), [this](void* data) {
      if (drain()) cudaHostUnregister(data);
    });
    void* address = nullptr;
    check(cudaHostGetDevicePointer(&address, bytes.data(), 0), "map the host's memory");
    return {pinned, address};
  }

  kernels::GpuGroup::Id make_group_id() override { return make_nccl_id(); }

  void connect(const kernels::GpuGroup::Id& id, int rank, int ranks) override {
    try {
      group_ = connect_by_nccl(id, rank, ranks, queues_->main.handle(), timeout_seconds_);
    } catch (const Error&) {
      failure_ = std::current_exception();
      throw;
    }
  }

  kernels::GpuGroup* group() override { return group_.get(); }

 private:
  void require_alive() const {
    if (failure_) std::rethrow_exception(failure_);
  }

  /// Waits for all work, before memory that it may use is freed. Returns false if the GPU is lost.
  bool drain() noexcept {
    try {
      wait();
    } catch (const std::exception&) {
      failure_ = std::current_exception();
    }
    return !failure_;
  }

  /// Throws if a wait for the GPU has taken too long, as it does when NCCL waits for a lost rank.
  void on_delay(double seconds) {
    require_alive();
    const bool is_late = seconds > timeout_seconds_ ||
                         (std::uncaught_exceptions() > 0 && seconds > kSecondsAfterError);
    try {
      if (group_) group_->check_health();
      if (!is_late) return;
      throw failure("GPU {} has not finished its work after {:.0f} s{}; --timeout sets this limit",
                    info_.index, seconds, group_ ? ", and may be waiting for another rank" : "");
    } catch (const Error&) {
      failure_ = std::current_exception();
      if (group_) group_->abort();
      throw;
    }
  }

  double timeout_seconds_;
  kernels::GpuInfo info_;
  std::exception_ptr failure_;
  std::unique_ptr<Queues> queues_ =
      std::make_unique<Queues>(*this, [this](double seconds) { on_delay(seconds); });
  Stream::Scope scope_{queues_->main};
  std::unique_ptr<NcclGroup> group_;
};

std::unique_ptr<kernels::Gpu> open(const kernels::GpuRequest& request) {
  auto gpu = std::make_unique<CudaGpu>(request);
  // A first kernel shows now whether the back end was compiled for this kind of GPU.
  const Buffer<float> value(*gpu, 1);
  gpu->fill_zero(Tensor::of(value.span()));
  gpu->wait();
  return gpu;
}

}  // namespace
}  // namespace rondo::cuda

extern "C" [[gnu::visibility("default")]] const rondo::kernels::GpuModule rondo_cuda{
    rondo::version, rondo::cuda::open};
