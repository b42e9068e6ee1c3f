// Requests to stop early: SIGUSR1, SIGTERM, SIGHUP, Ctrl-C, or the end of a wall-time budget.
//
// A request only sets a flag in the `RunContext` of the rank that gets it. The training loop looks
// at the flags of all ranks between steps. Other long work, which leaves nothing to save, runs as
// `Abandonable`.
#pragma once

#include <string_view>

namespace rondo::stop {

enum class Cause { none, budget, user_signal, termination, hang_up, interrupt };

/// Requests a stop once the current context is so many seconds old.
void set_budget(double seconds);
/// Any thread may ask.
Cause requested();
/// "SIGTERM"
std::string_view name_of(Cause cause);

/// While one exists, a request makes `check` throw.
class Abandonable {
 public:
  /// `activity` is a literal that completes "stopped by SIGTERM ...".
  explicit Abandonable(const char* activity);
  Abandonable(const Abandonable&) = delete;
  Abandonable& operator=(const Abandonable&) = delete;
  ~Abandonable();
};

/// Throws an `Error` with `ExitCode::stopped` if the work at hand is to be abandoned. Call it only
/// where any other local fault could be thrown too, as inside `comm::together`.
void check();

}  // namespace rondo::stop
