// Tracks which phase this rank is in, such as "forward", and whether it is waiting for other ranks.
// The watchdog, straggler detection and `--trace` read this. Only the main thread changes it.
#pragma once

#include <cstddef>
#include <vector>

namespace rondo::timeline {

/// Returns the time in seconds on a monotonic clock.
double now();

/// Ends the current phase and begins another. `phase` must be a string literal, as it is not
/// copied.
void enter(const char* phase);

/// Marks a wait for other ranks, from its construction to its end.
class Wait {
 public:
  Wait();
  Wait(const Wait&) = delete;
  Wait& operator=(const Wait&) = delete;
  ~Wait();

  /// Call it after each poll. Returns the seconds waited, less those for which the process was
  /// suspended.
  double tick();

 private:
  double begin_;
  double last_tick_;
  double waited_ = 0;
};

// Any thread may call these two.
const char* phase();
bool is_waiting();

/// Returns the total time for which this rank has polled in a `Wait`. Time in which another process
/// had its core does not count, since the rank could not have worked then anyway.
double idle_seconds();

struct Span {
  const char* name;  ///< The name of a phase, or "wait" for a wait within one.
  double begin;
  double end;
};

/// Starts to record phases and waits as spans, up to a limit of `most`.
void start_recording(std::size_t most);
std::vector<Span> stop_recording();

}  // namespace rondo::timeline
