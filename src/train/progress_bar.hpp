#pragma once

#include <cstddef>

#include "core/range.hpp"
#include "core/timer.hpp"

namespace rondo::train {

/// A line below the log with the share done and the time left. Off a terminal it shows nothing.
class ProgressBar {
 public:
  /// `steps` runs from those that were done already to all that there will be.
  explicit ProgressBar(Range steps);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void update(std::size_t done);

 private:
  Range steps_;
  bool is_shown_;
  Stopwatch watch_;
  double next_draw_ = 0;
};

}  // namespace rondo::train
