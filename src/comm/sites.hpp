// A job whose ranks are at several sites, with a slow link between them. Each site is a cluster of
// its own.
#pragma once

#include "comm/cluster.hpp"
#include "comm/collectives.hpp"

namespace rondo::comm {

struct Sites {
  Cluster job;
  Cluster here;
  /// The ranks with this one's place in their site, in the order of the sites.
  Communicator across;
  /// Sites are numbered by their first ranks.
  std::size_t index = 0;
  std::vector<std::string> names;
  std::vector<std::size_t> ranks;

  static Sites one(const Cluster& cluster);
  /// Collective. The ranks that pass one name form a site.
  static Sites form(const Cluster& cluster, const std::string& name);

  std::size_t count() const { return names.size(); }
  /// This site's, of work that the job's ranks share equally.
  Portion portion() const;

  /// Collective. The value of each site's first rank.
  template <class T>
  std::vector<T> gather(const T& value) const {
    std::vector<T> values{value};
    if (count() > 1 && here.world.is_root()) values = all_gather(across, value);
    broadcast_all(here.world, values);
    return values;
  }
};

}  // namespace rondo::comm
