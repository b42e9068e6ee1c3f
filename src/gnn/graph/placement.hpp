#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/range.hpp"
#include "gnn/graph/schema.hpp"

namespace rondo::gnn {

using PartId = std::uint16_t;
inline constexpr std::size_t kMaxParts = 4096;

/// Where the nodes of a graph live. Each rank serves consecutive parts, and its host holds their
/// features and the edges that end in them. A graph without parts is whole on every host.
struct Placement {
  std::vector<std::span<const PartId>> parts;  ///< By type: each node's.
  std::vector<int> ranks;                      ///< By part.
  std::vector<int> hosts;                      ///< By part.
  int host = 0;                                ///< This one.
  bool is_spread = false;                      ///< Over more than one host.

  /// `rank_hosts` has each rank's host.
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
  bool is_own(std::size_t type, NodeId node) const {
    return !is_spread || hosts[parts[type][node]] == host;
  }
};

}  // namespace rondo::gnn
