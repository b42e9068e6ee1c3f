#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace rondo::gnn {

/// Where each node's list starts, as a 64-bit offset, in four bytes a node. A list has fewer than
/// 2³² entries.
struct Offsets {
  std::span<const std::uint32_t> low;  ///< The lower half of each, and of the end.
  std::vector<std::size_t> carries{};  ///< The nodes at which the upper half grows by one.

  std::size_t nodes() const { return low.size() - 1; }
  std::size_t length(std::size_t node) const { return low[node + 1] - low[node]; }
  std::uint64_t start(std::size_t node) const {
    return static_cast<std::uint64_t>(std::ranges::upper_bound(carries, node) - carries.begin())
               << 32U |
           low[node];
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
