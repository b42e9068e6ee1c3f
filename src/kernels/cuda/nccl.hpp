// Collectives between GPUs. The build takes nccl.cpp where it finds NCCL, and else no_nccl.cpp.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/gpu.hpp"

namespace rondo::cuda {

/// When an error is already ending the job, no wait for the GPU or for NCCL lasts longer than this.
inline constexpr double kSecondsAfterError = 3;

class NcclGroup : public kernels::GpuGroup {
 public:
  /// Throws if NCCL has met an error in the background, such as a broken connection.
  virtual void check_health() = 0;
  /// Ends the collectives that are queued, which would otherwise wait for a lost rank for ever. The
  /// group cannot be used afterwards.
  virtual void abort() noexcept = 0;
};

bool has_nccl();
kernels::GpuGroup::Id make_nccl_id();
/// Collective. Returns a group that queues its work on `stream`.
std::unique_ptr<NcclGroup> connect_by_nccl(const kernels::GpuGroup::Id& id, int rank, int ranks,
                                           cudaStream_t stream, double timeout_seconds);

}  // namespace rondo::cuda
