#include "train/progress_bar.hpp"

#include <cmath>
#include <string>

#include "core/log.hpp"
#include "core/machine.hpp"

namespace rondo::train {

ProgressBar::ProgressBar(Range steps) : steps_(steps), is_shown_(machine::logs_to_terminal()) {}

ProgressBar::~ProgressBar() { log::status(""); }

void ProgressBar::update(std::size_t done) {
  constexpr std::size_t width = 30;
  constexpr double seconds_between_draws = 0.2;
  if (!is_shown_ || done <= steps_.begin || watch_.seconds() < next_draw_) return;
  const double seconds = watch_.seconds();
  next_draw_ = seconds + seconds_between_draws;
  const auto left = static_cast<std::size_t>(std::ceil(
      seconds * static_cast<double>(steps_.end - done) / static_cast<double>(done - steps_.begin)));
  log::status(fmt::format(
      "[{:.<{}}] {:3}%  {}/{}  {}:{:02}:{:02} left", std::string(width * done / steps_.end, '#'),
      width, 100 * done / steps_.end, done, steps_.end, left / 3600, left / 60 % 60, left % 60));
}

}  // namespace rondo::train
