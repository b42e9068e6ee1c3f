#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "rondo/graph/schema.hpp"

namespace rondo::graph {

/// Some nodes of one type, each with its place among them, in a bit and a half a node of the type.
class NodeSet {
 public:
  explicit NodeSet(std::size_t nodes) : words_(nodes / 64 + 1) {}

  void insert(NodeId node) { words_[node / 64] |= std::uint64_t{1} << node % 64; }

  /// Calls `visit(node)` in ascending order.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (std::size_t word = 0; word < words_.size(); ++word) {
      for (std::uint64_t bits = words_[word]; bits != 0; bits &= bits - 1) {
        visit(static_cast<NodeId>(64 * word + std::countr_zero(bits)));
      }
    }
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

  std::uint32_t place_of(NodeId node) const {
    const std::uint64_t lower = (std::uint64_t{1} << node % 64) - 1;
    return before_[node / 64] + std::popcount(words_[node / 64] & lower);
  }

 private:
  std::vector<std::uint64_t> words_;
  std::vector<std::uint32_t> before_;
};

}  // namespace rondo::graph
