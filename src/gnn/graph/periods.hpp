// Cuts time into periods. An example that has a time is predicted from the edges that are older
// than the start of its period. All examples of a period thus see one graph, which a batch can
// sample together and inference can run on layer by layer.
#pragma once

#include <algorithm>
#include <vector>

#include "gnn/graph/schema.hpp"

namespace rondo::gnn {

class Periods {
 public:
  /// This stands for a period after all others, from which every edge is visible.
  static constexpr std::size_t kAfterAll = ~std::size_t{0};

  /// Makes no periods, for a task without times.
  Periods() = default;
  /// Makes periods that have about equally many of the examples with these ascending times. A
  /// period also begins at each of `boundaries`.
  explicit Periods(const std::vector<Time>& sorted, std::vector<Time> boundaries = {})
      : starts_(std::move(boundaries)) {
    constexpr std::size_t count = 20;
    starts_.push_back(0);
    for (std::size_t i = 0; i < count && !sorted.empty(); ++i) {
      starts_.push_back(sorted[i * sorted.size() / count]);
    }
    std::ranges::sort(starts_);
    starts_.erase(std::unique(starts_.begin(), starts_.end()), starts_.end());
  }

  bool empty() const { return starts_.empty(); }
  std::size_t size() const { return starts_.size(); }
  /// Returns the period that contains a time, or 0 if there are none.
  std::size_t of(Time time) const {
    return empty() ? 0 : std::ranges::upper_bound(starts_, time) - starts_.begin() - 1;
  }
  /// Returns the time from which a period's examples see no edge.
  Time start(std::size_t period) const { return period < size() ? starts_[period] : kEndOfTime; }

 private:
  std::vector<Time> starts_;
};

}  // namespace rondo::gnn
