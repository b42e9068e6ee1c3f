// Takes the place of nccl.cpp in a build without NCCL.
#include "core/error.hpp"
#include "kernels/cuda/nccl.hpp"

namespace rondo::cuda {

bool has_nccl() { return false; }

kernels::GpuGroup::Id make_nccl_id() { throw failure("this build has no NCCL"); }

std::unique_ptr<NcclGroup> connect_by_nccl(const kernels::GpuGroup::Id&, int, int, cudaStream_t,
                                           double) {
  throw failure("this build has no NCCL");
}

}  // namespace rondo::cuda
