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
void choose_for(const LinkSpeed& link, const StepProfile& step, LinkOptions& options);

/// Takes the measurements for `choose_for`.
class LinkTuner {
 public:
  /// The choice is made after this many steps. It is also the shortest interval, so no exchange is
  /// due before that, and the run equals one that was given the same choice as flags.
  static constexpr std::size_t kTimedSteps = 8;

  /// Collective over all sites of the job. Measures the link, and starts to time the first step.
  void measure(Link& link);
  /// Adds to the number of embedding weights that this rank has updated.
  void count_row_values(std::size_t count) { row_values_ += count; }
  void end_step() { step_seconds_.push_back(std::exchange(watch_, {}).seconds()); }

  /// Collective over all sites of the job. Returns this site's measurements, for a round.
  Figures figures(const comm::Communicator& site, Link& link);
  /// Puts the choice for the figures of all sites into `options`.
  static void choose(const Figures& figures, std::size_t dense_values, LinkOptions& options);

 private:
  std::optional<LinkSpeed> speed_;
  std::uint64_t row_values_ = 0;
  Stopwatch watch_;
  std::vector<double> step_seconds_;
};

}  // namespace rondo::sync
