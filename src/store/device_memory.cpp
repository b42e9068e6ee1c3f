#include "store/device_memory.hpp"

#include "comm/collectives.hpp"
#include "comm/memory_limit.hpp"

namespace rondo::store {

std::size_t count_ranks_on(const comm::Communicator& comm, const kernels::Gpu& gpu) {
  return std::ranges::count(comm::all_gather(comm, gpu.info().uuid), gpu.info().uuid);
}

std::size_t available_bytes(const comm::Communicator& comm, kernels::Gpu& gpu) {
  // The rest is left for the libraries, which load their kernels on first use.
  constexpr double usable = 0.9;
  const auto ranks = static_cast<double>(count_ranks_on(comm, gpu));
  const double mine = usable * static_cast<double>(gpu.free_bytes()) / ranks;
  return static_cast<std::size_t>(-comm::max(comm, -mine));  // This is the minimum.
}

void require_memory(const comm::Communicator& comm, kernels::Device& device, std::size_t bytes,
                    std::string_view purpose, std::string_view remedy) {
  if (device.is_cpu())
    return comm::require_memory(comm, comm.split_by_host(), bytes, purpose, remedy);
  const std::size_t wanted = comm::max(comm, bytes);
  const std::size_t available = available_bytes(comm, *device.gpu());
  if (wanted <= available) return;
  throw bad_input("{} would take {} MiB on a GPU, which has {} MiB left for this rank; {}", purpose,
                  ceil_div(wanted, 1U << 20U), available >> 20U, remedy);
}

}  // namespace rondo::store
