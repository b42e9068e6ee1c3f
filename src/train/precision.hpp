// Resolves `--precision auto` to fp32 or bf16.
#pragma once

#include <optional>

#include "comm/communicator.hpp"
#include "core/bfloat16.hpp"
#include "kernels/device.hpp"

namespace rondo::train {

/// A job is small if it takes so little time that bf16 would save next to nothing. It is then
/// better off in fp32, where the model depends far less on the number of ranks and threads.
/// A task works this out from the size of its data, and never from the number of ranks.
enum class JobSize { small, large };

/// Collective. Returns `wanted` if it is set. Otherwise it returns bf16 if the job is large, at any
/// of its sites, and the device is a GPU or every rank's processor has `enough` support for bf16.
/// It logs the choice.
Precision choose_precision(const comm::Communicator& comm, kernels::Device& device,
                           std::optional<Precision> wanted, JobSize size = JobSize::large,
                           kernels::Bf16Support enough = kernels::Bf16Support::wide_fixed_point);

}  // namespace rondo::train
