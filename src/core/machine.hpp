// Reads facts about this process and its host from Linux: cores, memory limits and memory use.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace rondo::machine {

std::string host_name();

/// Returns the physical cores in this process's affinity mask, each as the number of its first
/// hardware thread.
std::vector<int> allowed_cores();

/// The most memory that this process can use, together with the others of the same `group`.
struct MemoryLimit {
  std::size_t bytes = 0;
  /// The cgroup that sets the limit, or 0 if the limit is the machine's physical memory.
  std::uint64_t group = 0;
};

/// Returns the lower of the cgroup's limit and the physical memory. It is read only once.
const MemoryLimit& memory_limit();
inline std::size_t memory_bytes() { return memory_limit().bytes; }
/// Describes that limit for a message, as in "the machine has 512 MiB".
std::string describe_memory();

/// The resident memory of this process that the kernel cannot reclaim, which excludes mapped files.
struct HeldMemory {
  std::size_t own_bytes = 0;
  std::size_t shared_bytes = 0;
};
HeldMemory held_memory();

/// These return the current and the peak resident set size.
double rss_mib();
double peak_rss_mib();

/// Returns whether standard error reaches a terminal, directly or through `mpirun`.
bool logs_to_terminal();

}  // namespace rondo::machine
