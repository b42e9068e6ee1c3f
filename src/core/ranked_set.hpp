// A set of ids as a bit vector with a rank index: it finds an id's position among the members in
// constant time, from a prefix sum of the words' population counts.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "core/id_set.hpp"

namespace rondo {

/// Holds ids below `bound`, in 1.5 bits for each possible id.
class RankedSet {
 public:
  explicit RankedSet(std::size_t bound) : words_(bound / 64 + 1) {}

  void insert(RowId id) { words_[id / 64] |= std::uint64_t{1} << id % 64; }
  void insert(std::span<const RowId> ids) {
    for (const RowId id : ids) insert(id);
  }
  void erase(RowId id) { words_[id / 64] &= ~(std::uint64_t{1} << id % 64); }
  void clear() { std::ranges::fill(words_, 0); }
  bool contains(RowId id) const { return (words_[id / 64] >> id % 64 & 1U) != 0; }
  /// Returns the bit vector, in which bit i stands for id i. Sets can be merged by OR-ing these.
  std::span<std::uint64_t> words() { return words_; }

  /// Returns the members in ascending order.
  std::vector<RowId> list() const {
    return list([](RowId) { return true; });
  }
  /// Returns the members for which `keeps(id)` is true, in ascending order.
  template <class Keeps>
  std::vector<RowId> list(const Keeps& keeps) const {
    std::vector<RowId> ids;
    for (std::size_t word = 0; word < words_.size(); ++word) {
      for (std::uint64_t bits = words_[word]; bits != 0; bits &= bits - 1) {
        const auto id = static_cast<RowId>(64 * word + std::countr_zero(bits));
        if (keeps(id)) ids.push_back(id);
      }
    }
    return ids;
  }

  /// Builds the index that `place_of` needs, and returns the number of members. Call it again after
  /// any change to the set.
  std::size_t number() {
    std::uint32_t size = 0;
    before_.clear();
    for (const std::uint64_t word : words_) {
      before_.push_back(size);
      size += std::popcount(word);
    }
    return size;
  }

  /// Returns the number of members that are less than `id`.
  std::uint32_t place_of(RowId id) const {
    const std::uint64_t lower = (std::uint64_t{1} << id % 64) - 1;
    return before_[id / 64] + std::popcount(words_[id / 64] & lower);
  }

 private:
  std::vector<std::uint64_t> words_;
  std::vector<std::uint32_t> before_;  // The number of members in all earlier words.
};

}  // namespace rondo
