// What Linux says about this process and the machine under it.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace rondo::machine {

std::string host_name();

/// The cores in this process's affinity mask, each by the number of its first hardware thread.
std::vector<int> allowed_cores();

/// The cores' worth of time that a container grants, if it sets a limit.
std::optional<double> core_quota();

std::size_t memory_bytes();
double rss_mib();
double peak_rss_mib();

/// Whether standard error reaches a terminal, directly or through `mpirun`.
bool logs_to_terminal();

}  // namespace rondo::machine
