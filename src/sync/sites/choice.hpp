// `--wan auto` chooses how sites exchange. It measures the link and the first steps, and takes the
// shortest interval, and then the most precise codec, with which an exchange arrives before the
// next one is due and uses only a small part of the link's bandwidth.
#pragma once

#include "core/timer.hpp"
#include "sync/across_sites.hpp"

namespace rondo::sync {

/// Describes a typical step. Each figure is the largest among the sites.
struct StepProfile {
  double seconds = 0;
  double dense_values = 0;  ///< The model has this many dense weights.
  double row_values = 0;    ///< The embedding rows that a step touches hold this many weights.
};

/// Sets the interval, the overlap and the codec in `options`, and clears `is_automatic`. If the
/// link is too slow for any choice, it sets the one that sends the least.
void choose_for(const comm::LinkSpeed& link, const StepProfile& step, LinkOptions& options);

/// Takes the measurements for `choose_for`.
class LinkTuner {
 public:
  /// Collective over the job. Measures the link, and starts to time the first step.
  LinkTuner(const comm::Sites& sites, comm::Link& link, std::size_t dense_values)
      : sites_(sites), speed_(link.measure()), dense_values_(dense_values) {}

  /// Adds to the number of embedding weights that this rank has updated.
  void count_row_values(std::size_t count) { row_values_ += count; }
  /// Collective over the job. Records the end of a step. Once it has timed enough of them, it puts
  /// its choice into `options` and returns true.
  bool end_step(LinkOptions& options);

 private:
  const comm::Sites& sites_;
  comm::LinkSpeed speed_;
  std::size_t dense_values_;
  std::uint64_t row_values_ = 0;
  Stopwatch watch_;
  std::vector<double> step_seconds_;
};

}  // namespace rondo::sync
