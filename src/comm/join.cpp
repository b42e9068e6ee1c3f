// Implements `Cluster::join`, which finds the hosts and divides their cores among the ranks. It is
// not in cluster.cpp because it needs OpenMP, which the all-reduce library must not link.
#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "comm/cluster.hpp"
#include "comm/collectives.hpp"
#include "core/cgroup.hpp"
#include "core/log.hpp"
#include "core/machine.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"

namespace rondo::comm {
namespace {

/// Collective. Returns how many cores this rank can count on. A core that is in the affinity masks
/// of n ranks gives 1/n to each of them.
double share_of_cores(const Communicator& machine_ranks, const std::vector<int>& cores) {
  const std::vector<int> claims = concatenate(machine_ranks, cores);
  double share = 0;
  for (const int core : cores) share += 1.0 / static_cast<double>(std::ranges::count(claims, core));
  // A quota of processor time is divided among the ranks in the cgroup that sets it.
  const std::optional<cgroup::Limit> quota = cgroup::cpu_limit();
  const std::vector<std::uint64_t> groups = all_gather(machine_ranks, quota ? quota->group : 0);
  if (!quota) return share;
  return std::min(share,
                  quota->amount / static_cast<double>(std::ranges::count(groups, quota->group)));
}

int default_threads(double share) {
  // OpenMP has read the variable already.
  if (std::getenv("OMP_NUM_THREADS") != nullptr) return static_cast<int>(thread_count());
  return std::clamp(static_cast<int>(std::floor(share + 1e-6)), 1, thread_limit());
}

void log_layout(const Cluster& cluster, const std::vector<int>& cores, double share) {
  constexpr int ranks_listed = 8;
  const Communicator& world = cluster.world;
  log::info("{} on {}, {} in all", count_of(world.size(), "rank"), count_of(cluster.hosts, "host"),
            count_of(sum<std::uint64_t>(world, thread_count()), "thread"));
  std::string line;
  if (world.rank() < ranks_listed) {
    line = fmt::format("  rank {} on {}: {} on {} {}", world.rank(), machine::host_name(),
                       count_of(thread_count(), "thread"), cores.size() == 1 ? "core" : "cores",
                       describe_numbers(cores));
  }
  stream_to_root(world, line, [](std::string_view text) {
    if (!text.empty()) log::line(text);
  });
  if (max(world, static_cast<double>(thread_count()) - share) > 1e-6) {
    log::warning(
        "there are more threads than cores, which is slow; use fewer ranks or --threads, or give "
        "each rank more cores (mpirun --map-by slot:PE=N)");
  }
}

}  // namespace

Cluster Cluster::join(const Communicator& world, const ClusterOptions& options) {
  RunContext::current().heartbeats.deadline_seconds = options.watchdog_seconds;
  const Communicator all = world.with(options.limits);
  const Communicator machine_ranks = all.split_by_host();
  const bool simulated = options.ranks_per_host > 0;
  Cluster cluster =
      of(all, simulated ? machine_ranks.split(all.rank() / options.ranks_per_host) : machine_ranks);
  cluster.ranks_per_host = options.ranks_per_host;

  const std::vector<int> cores = machine::allowed_cores();
  const double share = share_of_cores(machine_ranks, cores);
  const int wanted = options.threads > 0 ? options.threads : default_threads(share);
  set_thread_count(wanted);
  log_layout(cluster, cores, share);
  if (const int missing = max(all, wanted - static_cast<int>(thread_count())); missing > 0) {
    log::warning(
        "OpenMP gives a rank {} fewer than it asked for; see OMP_THREAD_LIMIT and "
        "OMP_MAX_ACTIVE_LEVELS",
        count_of(missing, "thread"));
  }
  return cluster;
}

}  // namespace rondo::comm
