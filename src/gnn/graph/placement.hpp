// Which rank and host own each node of a partitioned graph. Each rank serves consecutive parts, and
// its host holds the features of their nodes and the edges that end in those. A graph that is not
// partitioned is whole on every host.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/range.hpp"
#include "gnn/graph/schema.hpp"

namespace rondo::gnn {

using PartId = std::uint16_t;
inline constexpr std::size_t kMaxParts = 4096;

struct Placement {
  std::vector<std::span<const PartId>> parts;  ///< Each node's part, by type.
  std::vector<int> ranks;                      ///< The rank that serves each part.
  std::vector<int> hosts;                      ///< The host that holds each part.
  int host = 0;                                ///< The index of this host.
  bool is_spread = false;                      ///< Whether the parts are on more than one host.

  /// Divides the parts among the ranks. `rank_hosts` has each rank's host.
  void assign(std::size_t part_count, std::span<const int> rank_hosts) {
    ranks.clear();
    hosts.clear();
    for (std::size_t part = 0; part < part_count; ++part) {
      ranks.push_back(static_cast<int>(Range{0, part_count}.part_of(part, rank_hosts.size())));
      hosts.push_back(rank_hosts[ranks.back()]);
    }
    is_spread = std::ranges::min(hosts) != std::ranges::max(hosts);
  }

  bool is_partitioned() const { return !parts.empty(); }
  int rank_of(std::size_t type, NodeId node) const { return ranks[parts[type][node]]; }
  /// Returns whether this host holds the node.
  bool is_own(std::size_t type, NodeId node) const {
    return !is_spread || hosts[parts[type][node]] == host;
  }
};

}  // namespace rondo::gnn
