// The layout of a click model's input, which the transform writes and the network reads.
#pragma once

#include <cstddef>
#include <numeric>
#include <vector>

namespace rondo {

/// An encoded example is a row of ids and a row of floats.
///
/// The ids are one for each single-valued field, followed by a fixed number of slots for
/// each bag. The floats are the numeric features, followed by a weight for each of those slots.
///
/// A bag is a field with several values, whose embedding is their mean, as in `EmbeddingBag`. With
/// n values, its first n slots have the weight 1/n. The rest repeat its first id, with the weight
/// 0.
struct InputShape {
  std::size_t singles = 0;
  std::size_t numbers = 0;
  std::vector<std::size_t> bags{};  ///< The number of slots of each bag.

  std::size_t fields() const { return singles + bags.size(); }
  std::size_t slots() const { return std::reduce(bags.begin(), bags.end()); }
  std::size_t ids() const { return singles + slots(); }
  std::size_t floats() const { return numbers + slots(); }

  bool operator==(const InputShape&) const = default;
};

}  // namespace rondo
