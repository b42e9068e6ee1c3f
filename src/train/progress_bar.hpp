// A status line below the log that shows the share of the steps done and the time left. It appears
// only if the log goes to a terminal or a listener.
#pragma once

#include <cmath>

#include "core/log.hpp"
#include "core/range.hpp"
#include "core/timer.hpp"

namespace rondo::train {

class ProgressBar {
 public:
  /// `steps.begin` steps were done already, for example before a resume, out of `steps.end`.
  explicit ProgressBar(Range steps) : steps_(steps) {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { log::status(""); }

  /// Shows that `done` steps are complete in total. It redraws at most five times a second.
  void update(std::size_t done) {
    if (!is_shown_ || done <= steps_.begin || watch_.seconds() < next_draw_) return;
    const double seconds = watch_.seconds();
    next_draw_ = seconds + kSecondsBetweenDraws;
    const auto left = static_cast<std::size_t>(
        std::ceil(seconds * double(steps_.end - done) / double(done - steps_.begin)));
    const std::string bar(kWidth * done / steps_.end, '#');
    log::status(fmt::format("[{:.<{}}] {:3}%  {}/{}  {}:{:02}:{:02} left", bar, kWidth,
                            100 * done / steps_.end, done, steps_.end, left / 3600, left / 60 % 60,
                            left % 60));
  }

 private:
  static constexpr std::size_t kWidth = 30;
  static constexpr double kSecondsBetweenDraws = 0.2;

  Range steps_;
  bool is_shown_ = log::shows_status();
  Stopwatch watch_;
  double next_draw_ = 0;
};

}  // namespace rondo::train
