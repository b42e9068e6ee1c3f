#pragma once

#include <cstddef>
#include <numeric>
#include <vector>

namespace rondo {

/// An encoded example: a row of ids, and a row of floats.
///
///     ids:     one for each single field, then the places of each bag
///     floats:  the numbers, then a share for each place of each bag
///
/// A bag is a field with several values, whose embedding is their mean. With n values, its first n
/// places have the share 1/n. The others repeat its first id, with the share 0.
struct InputShape {
  std::size_t singles = 0;
  std::size_t numbers = 0;
  std::vector<std::size_t> bags{};  ///< The places of each.

  std::size_t fields() const { return singles + bags.size(); }
  std::size_t places() const { return std::reduce(bags.begin(), bags.end()); }
  std::size_t ids() const { return singles + places(); }
  std::size_t floats() const { return numbers + places(); }

  bool operator==(const InputShape&) const = default;
};

}  // namespace rondo
