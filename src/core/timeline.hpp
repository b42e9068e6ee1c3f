// What this rank is doing: its phase, and whether it waits for others. The watchdog, the search for
// stragglers and `--trace` all read it here. Only the main thread changes it.
#pragma once

#include <cstddef>
#include <vector>

namespace rondo::timeline {

/// Seconds on a clock that never goes back.
double now();

/// `phase` is a literal.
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

/// The time in all waits so far in which this rank was ready to go on: time in which another
/// process had its core does not count.
double idle_seconds();

struct Span {
  const char* name;  ///< A phase, or "wait" inside one.
  double begin;
  double end;
};

/// Keeps the first `most` spans from now on.
void start_recording(std::size_t most);
std::vector<Span> stop_recording();

}  // namespace rondo::timeline
