// Groups the ranks of a job by host, and gives each rank its share of the host's cores.
#pragma once

#include "comm/communicator.hpp"
#include "core/run_context.hpp"

namespace rondo::comm {

struct ClusterOptions {
  int threads = 0;  ///< The threads of each rank. With 0, a rank uses its share of the cores.
  int ranks_per_host = 0;  ///< If it is above 0, this many consecutive ranks simulate one host.
  Limits limits;
  /// A rank that sends no heartbeat for this long counts as lost.
  double watchdog_seconds = RunContext::Heartbeats::kDefaultDeadline;
};

struct Cluster {
  Communicator world;
  Communicator host;  ///< The ranks of this host.
  /// The ranks that have the same local rank as this one, in the order of their hosts. It is what
  /// Horovod calls the cross communicator.
  Communicator lane;
  int host_index = 0;
  int hosts = 1;
  int ranks_per_host = 0;  ///< It is 0 unless the hosts are simulated.

  /// Collective. Returns a cluster that consists of this rank only.
  Cluster alone() const {
    const Communicator self = world.split(world.rank());
    return of(self, self);
  }
  /// Collective. Builds a cluster from all ranks, and the subset of them that share this rank's
  /// host.
  static Cluster of(const Communicator& world, const Communicator& host);
  /// Collective. Finds the hosts, starts this rank's threads, and logs the layout.
  static Cluster join(const Communicator& world, const ClusterOptions& options);
};

}  // namespace rondo::comm
