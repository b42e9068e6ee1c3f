// What Linux says about this process and the machine under it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace rondo::machine {

std::string host_name();

/// The cores in this process's affinity mask, each by the number of its first hardware thread.
std::vector<int> allowed_cores();

/// The most memory that this process can use, together with the others of the same `group`.
struct MemoryLimit {
  std::size_t bytes = 0;
  /// The cgroup that sets the limit, or 0 if the limit is the machine's physical memory.
  std::uint64_t group = 0;
};

/// The limit is read once, at the first call.
const MemoryLimit& memory_limit();
inline std::size_t memory_bytes() { return memory_limit().bytes; }
/// A clause for messages, such as "the machine has 512 MiB".
std::string describe_memory();

/// The resident memory of this process that the system cannot drop, as it can the pages of files.
struct HeldMemory {
  std::size_t own_bytes = 0;
  std::size_t shared_bytes = 0;
};
HeldMemory held_memory();

double rss_mib();
double peak_rss_mib();

/// Whether standard error reaches a terminal, directly or through `mpirun`.
bool logs_to_terminal();

}  // namespace rondo::machine
