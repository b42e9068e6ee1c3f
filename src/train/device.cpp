#include "train/device.hpp"

#include "comm/collectives.hpp"
#include "core/log.hpp"
#include "core/machine.hpp"
#include "store/device_memory.hpp"

namespace rondo::train {
namespace {

/// Collective. Logs the GPUs of the first ranks.
void log_gpus(const comm::Communicator& world, kernels::Gpu& gpu) {
  constexpr int ranks_listed = 8;
  const kernels::GpuInfo& info = gpu.info();
  std::string line;
  if (world.rank() < ranks_listed) {
    line = fmt::format("  rank {} on {}: GPU {} ({}), with {} of {} MiB free", world.rank(),
                       machine::host_name(), info.index, info.name, gpu.free_bytes() >> 20U,
                       info.total_bytes >> 20U);
  }
  comm::stream_to_root(world, line, [](std::string_view text) {
    if (!text.empty()) log::line(text);
  });
}

}  // namespace

RankDevice::RankDevice(const comm::Communicator& world, DeviceKind kind) : world_(world) {
  if (kind == DeviceKind::cpu) return;
  const comm::Communicator machine_ranks = world.split_by_host();
  const kernels::GpuRequest request{machine_ranks.rank(), world.limits().timeout_seconds};
  comm::together(world, [&] { gpu_ = kernels::open_gpu(request); });
  log_gpus(world, *gpu_);
  log::warning(
      "the CUDA back end has not yet run on a GPU, only on a simulated one; compare a short run "
      "with --device cpu before you rely on it");
  is_shared_ = comm::max(world, store::count_ranks_on(world, *gpu_)) > 1;
  if (is_shared_) log::warning("ranks share a GPU, which is slow; start one rank for each GPU");
  if (comm::max(world, gpu_->info().visible > machine_ranks.size()))
    log::info("some visible GPUs stay idle, since each rank uses one");
}

void RankDevice::connect(const comm::ReduceOptions& options) {
  const bool wants_nccl =
      options.algorithm == comm::Algorithm::automatic && options.wire == Precision::fp32;
  if (!gpu_ || world_.size() == 1 || is_shared_ || !wants_nccl) return;
  if (comm::max(world_, !gpu_->info().has_nccl))
    return log::warning(
        "the CUDA back end was built without NCCL, so ranks exchange through their hosts");
  kernels::GpuGroup::Id id{};
  comm::on_root(world_, [&] { id = gpu_->make_group_id(); });
  gpu_->connect(comm::broadcast(world_, id), world_.rank(), world_.size());
}

}  // namespace rondo::train
