#include "train/stragglers.hpp"

#include <algorithm>

#include "comm/collectives.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "core/timeline.hpp"

namespace rondo::train {
namespace {

// A comparison covers at least this much, to average out noise.
constexpr double kLeastSeconds = 3;
constexpr std::size_t kLeastSteps = 10;

/// There is a warning if the slowest rank is busy for this share of a step longer than the median.
constexpr double kWorthAWarning = 0.2;
constexpr double kSecondsBetweenWarnings = 60;

double busy_clock() { return timeline::now() - timeline::idle_seconds(); }

}  // namespace

Stragglers::Stragglers(const comm::Communicator& comm)
    : comm_(comm), hosts_(comm::host_names(comm)) {}

void Stragglers::begin_step() { busy_seconds_ -= busy_clock(); }

void Stragglers::end_step(double seconds) {
  busy_seconds_ += busy_clock();
  if (++steps_ < kLeastSteps || seconds - compared_at_ < kLeastSeconds) return;
  if (seconds >= next_warning_) compare(seconds);
  compared_at_ = seconds;
  steps_ = 0;
  busy_seconds_ = 0;
}

void Stragglers::compare(double seconds) {
  std::vector<double> busy = comm::all_gather(comm_, busy_seconds_ / static_cast<double>(steps_));
  const std::size_t rank = std::ranges::max_element(busy) - busy.begin();
  std::ranges::sort(busy);
  const double median = busy[(busy.size() - 1) / 2];
  const double step = (seconds - compared_at_) / static_cast<double>(steps_);
  if (busy.back() - median < kWorthAWarning * step) return;
  log::warning(
      "rank {} on {} is a straggler: over the last {} it was busy for {:.3g} ms a step, and the "
      "median rank for {:.3g} ms",
      rank, hosts_[rank], count_of(steps_, "step"), 1e3 * busy.back(), 1e3 * median);
  next_warning_ = seconds + kSecondsBetweenWarnings;
}

}  // namespace rondo::train
