#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "core/id_set.hpp"

namespace rondo {

/// Some of the ids below a bound, each with its place among them, in a bit and a half an id.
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
  /// A bit an id, for merging sets.
  std::span<std::uint64_t> words() { return words_; }

  std::vector<RowId> list() const {
    return list([](RowId) { return true; });
  }
  /// Those for which `keeps(id)`, ascending.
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

  /// Call it after the last `insert`, for `place_of`. Returns the size.
  std::size_t number() {
    std::uint32_t size = 0;
    before_.clear();
    for (const std::uint64_t word : words_) {
      before_.push_back(size);
      size += std::popcount(word);
    }
    return size;
  }

  std::uint32_t place_of(RowId id) const {
    const std::uint64_t lower = (std::uint64_t{1} << id % 64) - 1;
    return before_[id / 64] + std::popcount(words_[id / 64] & lower);
  }

 private:
  std::vector<std::uint64_t> words_;
  std::vector<std::uint32_t> before_;
};

}  // namespace rondo
