#include "comm/cluster.hpp"

#include <algorithm>

#include "comm/collectives.hpp"

namespace rondo::comm {

Cluster Cluster::of(const Communicator& world, const Communicator& host) {
  const std::vector<int> is_host_root = all_gather(world, host.is_root() ? 1 : 0);
  const int index = broadcast(
      host,
      static_cast<int>(std::count(is_host_root.begin(), is_host_root.begin() + world.rank(), 1)));
  return {world, host, world.split(host.rank(), index), index,
          static_cast<int>(std::ranges::count(is_host_root, 1))};
}

}  // namespace rondo::comm
