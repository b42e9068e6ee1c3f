#include "sync/gpu_reduction.hpp"

#include <optional>

namespace rondo::sync {
namespace {

/// Queues NCCL's all-reduce. The GPU runs later kernels after it, so the host need not wait.
class ByNccl final : public comm::Reduction {
 public:
  /// A single rank has no `group`, and nothing to sum.
  ByNccl(kernels::GpuGroup* group, std::size_t count)
      : Reduction("nccl", count, {0, count}), group_(group) {}

  void start(comm::Phase phase, std::span<std::byte> buffer) override {
    if (phase == comm::Phase::reduce_scatter && group_ != nullptr)
      group_->all_reduce({reinterpret_cast<float*>(buffer.data()), count()});
  }
  bool advance() override { return true; }

 private:
  kernels::GpuGroup* group_;
};

/// Runs both phases of a reduction between hosts on a copy of the buffer.
class ThroughHost final : public comm::Reduction {
 public:
  ThroughHost(kernels::Gpu& gpu, std::unique_ptr<Reduction> on_host)
      : Reduction(on_host->name() + " through the host", on_host->count(), {0, on_host->count()}),
        gpu_(gpu),
        copy_(count() * sizeof(float)),
        on_host_(std::move(on_host)) {}

  void start(comm::Phase phase, std::span<std::byte> buffer) override {
    if (phase == comm::Phase::all_gather) return;
    buffer_ = buffer.data();
    gpu_.download(buffer_, copy_.span());
    begin(comm::Phase::reduce_scatter);
  }

  bool advance() override {
    if (phase_ == comm::Phase::reduce_scatter && on_host_->advance())
      begin(comm::Phase::all_gather);
    if (phase_ == comm::Phase::all_gather && on_host_->advance()) {
      gpu_.upload(copy_.span(), buffer_);
      phase_.reset();
    }
    return !phase_;
  }

 private:
  void begin(comm::Phase phase) {
    phase_ = phase;
    on_host_->start(phase, copy_.span());
  }

  kernels::Gpu& gpu_;
  Buffer<std::byte> copy_;
  std::unique_ptr<Reduction> on_host_;  // It comes after its buffer, so that it ends before that.
  std::byte* buffer_ = nullptr;
  std::optional<comm::Phase> phase_;  // This phase of `on_host_` is in progress.
};

}  // namespace

std::unique_ptr<comm::Reduction> plan_on_gpu(comm::Reducer& reducer, kernels::Gpu& gpu,
                                             std::size_t count) {
  if (gpu.group() != nullptr || reducer.comm().size() == 1)
    return std::make_unique<ByNccl>(gpu.group(), count);
  return std::make_unique<ThroughHost>(gpu, reducer.plan(count));
}

}  // namespace rondo::sync
