// What `--wan auto` chooses: the shortest interval, and then the finest codec, with which an
// exchange lands before the next is due, and leaves most of the link to others.
#pragma once

#include "core/timer.hpp"
#include "sync/across_sites.hpp"

namespace rondo::sync {

/// What a job's first steps have shown, at the slowest site.
struct Pace {
  double step_seconds = 0;
  double dense_values = 0;
  double row_values = 0;  ///< In the rows that a step touches.
};

/// Fills in the interval, the overlap and the codec.
void choose_for(const comm::LinkSpeed& link, const Pace& pace, LinkOptions& options);

/// Measures the link and the first steps.
class Chooser {
 public:
  /// Collective.
  Chooser(const comm::Sites& sites, comm::Link& link, std::size_t dense_values)
      : sites_(sites), speed_(link.measure()), dense_values_(dense_values) {}

  void count_row_values(std::size_t count) { row_values_ += count; }
  /// Collective. Once it has timed enough steps, it chooses, and returns true.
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
