// Checks that allocations fit on a device before they are made, so that all ranks fail together,
// with a message that says what to change.
#pragma once

#include <string_view>

#include "comm/communicator.hpp"
#include "kernels/gpu.hpp"

namespace rondo::store {

/// Collective. Returns how many ranks use this rank's GPU, including itself.
std::size_t count_ranks_on(const comm::Communicator& comm, const kernels::Gpu& gpu);

/// Collective. Returns the bytes that every rank can still take on its GPU.
std::size_t available_bytes(const comm::Communicator& comm, kernels::Gpu& gpu);

/// Collective. Each rank passes the `bytes` that it is about to allocate on its device. If they do
/// not fit, all ranks throw `bad_input`. The message starts with `purpose` and ends with `remedy`.
void require_memory(const comm::Communicator& comm, kernels::Device& device, std::size_t bytes,
                    std::string_view purpose, std::string_view remedy);

}  // namespace rondo::store
