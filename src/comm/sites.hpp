// A job whose ranks are at several sites, such as data centres, with a slow link between them
// (docs/sites.md). Each site is a cluster of its own. A job without site flags has a single site.
#pragma once

#include "comm/cluster.hpp"
#include "comm/collectives.hpp"

namespace rondo::comm {

struct Sites {
  Cluster job;   ///< Holds the ranks of all sites.
  Cluster here;  ///< Holds the ranks of this site.
  /// Holds the ranks that have the same rank in their site as this one, in the order of the sites.
  Communicator across;
  std::size_t index = 0;           ///< Numbers this site, in the order of the sites' first ranks.
  std::vector<std::string> names;  ///< Gives each site's name.
  std::vector<std::size_t> ranks;  ///< Gives each site's number of ranks.

  /// Returns the whole cluster as a single site.
  static Sites one(const Cluster& cluster);
  /// Collective. Groups the ranks into sites: those that pass the same `name` form one.
  static Sites form(const Cluster& cluster, const std::string& name);

  std::size_t count() const { return names.size(); }
  /// Returns this site's part of any work that all ranks of the job share equally.
  Portion portion() const;

  /// Collective over the job. Returns the `value` of each site's first rank, on all ranks.
  template <class T>
  std::vector<T> gather(const T& value) const {
    std::vector<T> values{value};
    if (count() > 1 && here.world.is_root()) values = all_gather(across, value);
    broadcast_all(here.world, values);
    return values;
  }
};

}  // namespace rondo::comm
