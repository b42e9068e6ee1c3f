// Where the ranks run: their hosts, and their share of each host's cores.
#pragma once

#include "comm/communicator.hpp"
#include "core/run_context.hpp"

namespace rondo::comm {

struct ClusterOptions {
  int threads = 0;         ///< In a rank; 0 follows its share of the cores.
  int ranks_per_host = 0;  ///< For trials: so many consecutive ranks count as a host of their own.
  Limits limits;
  double watchdog_seconds =
      RunContext::Heartbeats::kDefaultDeadline;  ///< For how long a rank may be silent.
};

struct Cluster {
  Communicator world;
  Communicator host;  ///< The ranks of this host.
  Communicator lane;  ///< The ranks with this one's place in their host, in the order of the hosts.
  int host_index = 0;
  int hosts = 1;
  int ranks_per_host = 0;  ///< Where hosts are simulated.

  /// Collective. This rank on its own.
  Cluster alone() const {
    const Communicator self = world.split(world.rank());
    return of(self, self);
  }
  /// Collective. `host` is a part of `world`.
  static Cluster of(const Communicator& world, const Communicator& host);
  /// Collective. Finds the hosts, starts this rank's threads, and logs the layout.
  static Cluster join(const Communicator& world, const ClusterOptions& options);
};

}  // namespace rondo::comm
