#include "core/machine.hpp"

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include <fmt/format.h>
#include <unistd.h>

#include "core/cgroup.hpp"

namespace rondo::machine {
namespace {

/// Returns a field of /proc/self/status, converted from KiB to MiB.
double status_mib(std::string_view key) {
  std::ifstream status("/proc/self/status");
  double kib = 0;
  for (std::string word; status >> word;) {
    if (word == key) status >> kib;
  }
  return kib / 1024;
}

}  // namespace

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

const MemoryLimit& memory_limit() {
  static const MemoryLimit limit = []() -> MemoryLimit {
    const std::size_t physical = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE);
    const std::optional<cgroup::Limit> set = cgroup::memory_limit();
    if (!set || set->amount >= static_cast<double>(physical)) return {physical};
    return {static_cast<std::size_t>(set->amount), set->group};
  }();
  return limit;
}

std::string describe_memory() {
  const std::size_t mib = memory_bytes() >> 20U;
  if (memory_limit().group == 0) return fmt::format("the machine has {} MiB", mib);
  return fmt::format("the memory limit of this job or container is {} MiB", mib);
}

HeldMemory held_memory() {
  return {static_cast<std::size_t>(status_mib("RssAnon:") * 0x1p20),
          static_cast<std::size_t>(status_mib("RssShmem:") * 0x1p20)};
}

double rss_mib() { return status_mib("VmRSS:"); }

// This avoids getrusage, whose figure includes the peak of the process that launched this one.
double peak_rss_mib() { return status_mib("VmHWM:"); }

bool logs_to_terminal() {
  if (isatty(STDERR_FILENO) != 0) return true;
  if (std::getenv("OMPI_COMM_WORLD_RANK") == nullptr) return false;
  // mpirun gives its ranks a pipe, and copies what arrives to its own standard error.
  std::error_code ignored;
  const std::string target =
      std::filesystem::read_symlink(fmt::format("/proc/{}/fd/2", getppid()), ignored);
  return target.starts_with("/dev/pts/") || target.starts_with("/dev/tty");
}

}  // namespace rondo::machine
