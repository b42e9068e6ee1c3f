// The layout of a click model's input, which the transform writes and the network reads.
#pragma once

#include <cstddef>
#include <numeric>
#include <string>
#include <vector>

namespace rondo {

/// An encoded example has `numbers` floats, an id for each of its `singles` single-valued fields,
/// and any number of ids in each bag. A bag's embedding is their mean, as in `EmbeddingBag`.
///
/// A batch is ragged. Its floats are [examples × numbers]. Its ids begin with [examples × singles],
/// and bag b of example i has those from `offsets[i·bags + b]` up to the next offset.
///
/// The ONNX model takes padded rows instead. A row of `ids()` has the single ids, and then a fixed
/// number of slots for each bag. A row of `floats()` has the numbers, and then a weight for each of
/// those slots. A bag with n values has the weight 1/n in its first n slots. The rest repeat its
/// first id, with the weight 0.
struct InputShape {
  /// Says that a bag holds earlier values of a single-valued field, and shares its embeddings.
  struct History {
    std::size_t bag = 0;
    std::size_t field = 0;

    bool operator==(const History&) const = default;
  };

  std::size_t singles = 0;
  std::size_t numbers = 0;
  std::vector<std::size_t> bags{};  ///< The number of slots of each bag in a padded row.
  std::vector<History> histories{};
  std::vector<std::string> columns{};  ///< The name of the column that each field comes from.

  std::size_t fields() const { return singles + bags.size(); }
  std::size_t slots() const { return std::reduce(bags.begin(), bags.end()); }
  std::size_t ids() const { return singles + slots(); }
  std::size_t floats() const { return numbers + slots(); }

  bool operator==(const InputShape&) const = default;
};

}  // namespace rondo
