// Measures wall time, as a single interval or as totals for named phases.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "core/timeline.hpp"

namespace rondo {

class Stopwatch {
 public:
  double seconds() const { return timeline::now() - start_; }

 private:
  double start_ = timeline::now();
};

/// Sums wall time by phase. Phases do not nest, so they add up to the whole time that was measured.
class PhaseTimer {
 public:
  using Totals = std::map<std::string, double, std::less<>>;

  /// Ends the current phase and begins `phase`, a literal, on the rank's timeline too.
  void enter(const char* phase) {
    timeline::enter(phase);
    stop();
    current_ = &totals_[phase];
  }

  /// Ends the current phase. The time until the next `enter` is not counted.
  void stop() {
    if (current_ != nullptr) *current_ += watch_.seconds();
    current_ = nullptr;
    watch_ = {};
  }

  const Totals& totals() const { return totals_; }
  /// Returns the sum over all phases, up to the last `enter` or `stop`.
  double total() const {
    double sum = 0;
    for (const auto& phase : totals_) sum += phase.second;
    return sum;
  }

 private:
  Totals totals_;
  double* current_ = nullptr;
  Stopwatch watch_;
};

}  // namespace rondo
