#include "core/timeline.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "core/run_context.hpp"

namespace rondo::timeline {
namespace {

RunContext::Timeline& this_rank() { return RunContext::current().timeline; }

bool is_recording() { return this_rank().spans.size() < this_rank().most_spans; }

}  // namespace

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void enter(const char* phase) {
  const char* const ended = this_rank().phase.exchange(phase, std::memory_order_relaxed);
  if (!is_recording()) return;
  const double time = now();
  this_rank().spans.push_back({ended, std::exchange(this_rank().phase_begin, time), time});
}

Wait::Wait() : begin_(now()), last_tick_(begin_) {
  this_rank().is_waiting.store(true, std::memory_order_relaxed);
}

Wait::~Wait() {
  constexpr double shortest_recorded = 20e-6;
  tick();
  this_rank().is_waiting.store(false, std::memory_order_relaxed);
  if (last_tick_ - begin_ >= shortest_recorded && is_recording()) {
    this_rank().spans.push_back({"wait", begin_, last_tick_});
  }
}

double Wait::tick() {
  constexpr double longest_poll = 1e-3;
  constexpr double longest_without_suspension = 1;
  const double time = now();
  const double gap = time - std::exchange(last_tick_, time);
  if (gap < longest_poll) this_rank().idle_seconds += gap;
  return waited_ += std::min(gap, longest_without_suspension);
}

const char* phase() { return this_rank().phase.load(std::memory_order_relaxed); }

bool is_waiting() { return this_rank().is_waiting.load(std::memory_order_relaxed); }

double idle_seconds() { return this_rank().idle_seconds; }

void start_recording(std::size_t most) {
  this_rank().most_spans = most;
  this_rank().phase_begin = now();
}

std::vector<Span> stop_recording() {
  enter(phase());
  this_rank().most_spans = 0;
  return std::exchange(this_rank().spans, {});
}

}  // namespace rondo::timeline
