// Finds the physical cores that this process may run on, from its affinity mask and sysfs.
//
// This is not in machine.cpp because it needs OpenMP. The all-reduce library must not link that,
// since loading it may pin the calling program's thread to a core.
#include <fstream>
#include <set>

#include <fmt/format.h>
#include <omp.h>
#include <sched.h>

#include "core/error.hpp"
#include "core/machine.hpp"

namespace rondo::machine {
namespace {

cpu_set_t affinity_mask() {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) != 0) {
    throw failure("cannot read the affinity mask: {}", describe_errno(errno));
  }
  // With OMP_PROC_BIND, OpenMP has narrowed this thread's mask to the first of its places.
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::vector<int> cpus(omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, cpus.data());
    for (const int cpu : cpus) CPU_SET(cpu, &mask);
  }
  return mask;
}

}  // namespace

std::vector<int> allowed_cores() {
  const cpu_set_t mask = affinity_mask();
  std::set<int> cores;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &mask)) continue;
    std::ifstream siblings(
        fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu));
    int first = 0;
    cores.insert(siblings >> first ? first : cpu);
  }
  return {cores.begin(), cores.end()};
}

}  // namespace rondo::machine
