// Finds the GPU that a rank is to use, or says why there is none.
#pragma once

#include "kernels/gpu.hpp"

namespace rondo::cuda {

/// Makes the GPU for this local rank the calling thread's, and describes it. Throws if there is no
/// driver, no GPU, or only one that is too old.
kernels::GpuInfo select_gpu(int local_rank);

}  // namespace rondo::cuda
