// The edges of one relation that end at one node. In memory and in scratch files, a list is a run
// of 32-bit words: its sources, then any weights, then any times. So the code that stores, copies
// or reads lists treats all kinds alike, and a plain list costs nothing extra.
#pragma once

#include <cstring>
#include <functional>
#include <span>

#include "gnn/graph/schema.hpp"

namespace rondo::gnn {

struct NeighbourList {
  /// They ascend. The copies of a repeated edge follow one another, with the oldest first.
  std::span<const NodeId> sources;
  const float* weights = nullptr;  ///< If it is null, each edge has the weight 1.
  const Time* times = nullptr;     ///< If it is null, each edge has been there from the start.

  std::size_t size() const { return sources.size(); }
  float weight(std::size_t edge) const { return weights != nullptr ? weights[edge] : 1; }
  Time time(std::size_t edge) const { return times != nullptr ? times[edge] : 0; }
};

/// A callback that gets a node and its list, which is valid only during the call.
using EdgeVisitor = std::function<void(NodeId, const NeighbourList&)>;
/// The same, for code that needs only the sources.
using ListVisitor = std::function<void(NodeId, std::span<const NodeId>)>;

/// Says what a relation's lists hold besides their sources.
struct ListLayout {
  bool has_weights = false;
  bool has_times = false;

  /// Returns the number of words for each edge.
  std::size_t width() const { return 1 + (has_weights ? 1 : 0) + (has_times ? 1 : 0); }
  bool is_plain() const { return width() == 1; }

  NeighbourList view(const std::uint32_t* words, std::size_t edges) const {
    return {{words, edges},
            has_weights ? reinterpret_cast<const float*>(words + edges) : nullptr,
            has_times ? words + (width() - 1) * edges : nullptr};
  }
  /// Stores a list that has at least what this layout holds, and returns the end of its words.
  std::uint32_t* pack(const NeighbourList& list, std::uint32_t* words) const {
    if (list.size() == 0) return words;
    const std::size_t bytes = list.sources.size_bytes();
    std::memcpy(words, list.sources.data(), bytes);
    if (has_weights) std::memcpy(words + list.size(), list.weights, bytes);
    if (has_times) std::memcpy(words + (width() - 1) * list.size(), list.times, bytes);
    return words + width() * list.size();
  }
};

}  // namespace rondo::gnn
