// The row offsets of an adjacency matrix in CSR form, in four bytes a node. Only the low 32 bits of
// each offset are stored. The high bits are recovered from the few nodes at which the low ones wrap
// around, which works because a single list has fewer than 2³² entries.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace rondo::gnn {

struct Offsets {
  std::span<const std::uint32_t> low;  ///< The low 32 bits of each offset, [nodes + 1].
  std::vector<std::size_t> carries{};  ///< The nodes at which the high 32 bits grow by one.

  std::size_t nodes() const { return low.size() - 1; }
  std::size_t length(std::size_t node) const { return low[node + 1] - low[node]; }
  std::uint64_t start(std::size_t node) const {
    const std::uint64_t high = std::ranges::upper_bound(carries, node) - carries.begin();
    return high << 32U | low[node];
  }
  std::uint64_t total() const { return start(nodes()); }

  static Offsets from_low(std::span<const std::uint32_t> low) {
    Offsets offsets{low};
    for (std::size_t node = 1; node < low.size(); ++node) {
      if (low[node] < low[node - 1]) offsets.carries.push_back(node);
    }
    return offsets;
  }
};

}  // namespace rondo::gnn
