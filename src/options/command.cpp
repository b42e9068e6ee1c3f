#include "options/command.hpp"

#include <fmt/ranges.h>

#include "comm/collectives.hpp"
#include "core/log.hpp"
#include "core/parallel.hpp"

namespace rondo::options {
namespace {

/// Collective. Throws unless all ranks run the same command with the same options.
void require_agreement(const OptionSet& options, const comm::Communicator& world) {
  Values own_settings{"the command " + options.command()};
  for (const Option& option : options.all()) {
    if (option.is_per_rank) continue;
    const std::string value = option.show();
    own_settings.push_back(fmt::format("--{} {}{}", option.name, value.empty() ? "unset" : value,
                                       option.is_given || value.empty() ? "" : " by default"));
  }
  std::string root_settings = fmt::format("\n{}\n", fmt::join(own_settings, "\n"));
  comm::broadcast_all(world, root_settings);
  comm::together(world, [&] {
    options.check_required();
    for (const std::string& setting : own_settings) {
      if (root_settings.find(fmt::format("\n{}\n", setting)) != std::string::npos) continue;
      throw bad_input(
          "rank {} has {}, unlike rank 0; give all ranks the same flags and config file, and pass "
          "variables on with mpirun -x RONDO_...",
          world.rank(), setting);
    }
  });
}

}  // namespace

void Command::declare_cluster_options() {
  comm::ClusterOptions& cluster = cluster_options_.emplace();
  options_.group("Ranks and threads");
  options_
      .number("threads", cluster.threads, {1, 1024},
              "Threads for each rank (default: the rank's share of the cores)")
      .per_rank();
  options_.number("ranks-per-host", cluster.ranks_per_host, {1, 1 << 20},
                  "Simulate several hosts, each with N consecutive ranks");
  options_.number("timeout", cluster.limits.timeout_seconds, {0.1, 1e9},
                  "Seconds to wait for a rank that is alive but busy");
  options_.number("watchdog", cluster.watchdog_seconds, {1.0, 1e9},
                  "Seconds without a heartbeat after which a rank counts as lost");
}

void Command::run(RunContext& context, const comm::Communicator& world) {
  if (std::exchange(has_run_, true)) throw failure("a command can run only once");
  const RunContext::Scope scope(context);
  if (!world.is_root()) log::set_enabled(false);
  require_agreement(options_, world);
  std::unique_ptr<io::FolderLock> lock;
  comm::on_root(world, [&] { lock = options_.claim_outputs(); });
  options_.check();
  timeline::enter("work");
  if (!cluster_options_) return execute(comm::Cluster::of(world, world));
  const SavedThreadSettings callers_settings;
  execute(comm::Cluster::join(world, *cluster_options_));
}

}  // namespace rondo::options
