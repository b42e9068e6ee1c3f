#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <string>

#include "core/timeline.hpp"

namespace rondo {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }
  void restart() { start_ = Clock::now(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// Wall time by phase. Each moment belongs to one phase, so the phases add up to the whole.
class PhaseTimer {
 public:
  using Totals = std::map<std::string, double, std::less<>>;

  /// Ends the current phase and begins `phase`, a literal, on the rank's timeline too.
  void enter(const char* phase) {
    timeline::enter(phase);
    stop();
    auto found = totals_.find(phase);
    if (found == totals_.end()) found = totals_.emplace(phase, 0.0).first;
    current_ = &found->second;
  }

  void stop() {
    if (current_ != nullptr) *current_ += watch_.seconds();
    current_ = nullptr;
    watch_.restart();
  }

  const Totals& totals() const { return totals_; }
  /// Over all phases, up to the last `enter` or `stop`.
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
