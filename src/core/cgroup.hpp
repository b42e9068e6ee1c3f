// The limits that Linux control groups, of version 1 or 2, put on this process. Containers, systemd
// and Slurm set them, often on an ancestor of the process's own cgroup.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace rondo::cgroup {

struct Limit {
  double amount = 0;
  /// Identifies the cgroup that sets the limit. The processes of a host that have the same number
  /// here share the amount.
  std::uint64_t group = 0;
};

// Each returns the lowest limit of its kind, if there is any. `root` is the folder that holds /proc
// and the mount points; only tests name another.

/// Returns the memory limit in bytes.
std::optional<Limit> memory_limit(const std::filesystem::path& root = "/");
/// Returns the CPU quota as a number of cores, which may be fractional. A limit on which cores may
/// be used shows in the affinity mask instead.
std::optional<Limit> cpu_limit(const std::filesystem::path& root = "/");

}  // namespace rondo::cgroup
