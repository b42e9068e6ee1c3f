// The all-reduce of gradients that lie on GPUs. It uses NCCL if the GPUs form a group. Otherwise
// the gradients pass through pinned memory to the hosts' own all-reduce, and the sums come back.
//
// Either way every rank gets all sums, so its segment is the whole buffer, and the all-gather has
// nothing to do. Each GPU then updates all weights, which costs it less than a second exchange
// would.
#pragma once

#include "comm/reduction.hpp"
#include "kernels/gpu.hpp"

namespace rondo::sync {

/// Collective. Plans the reduction of `count` floats over the ranks of `reducer`.
std::unique_ptr<comm::Reduction> plan_on_gpu(comm::Reducer& reducer, kernels::Gpu& gpu,
                                             std::size_t count);

}  // namespace rondo::sync
