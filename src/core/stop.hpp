// Requests to stop early, which come from SIGUSR1, SIGTERM, SIGHUP, Ctrl-C or --max-seconds.
//
// A request only sets a flag in the `RunContext` of the rank that gets it. The training loop
// combines the flags of all ranks between steps, and saves before it stops. Other long work, which
// has nothing to save, holds an `Interruptible` and calls `check` now and then.
#pragma once

#include <string_view>

namespace rondo::stop {

enum class Cause { none, budget, user_signal, termination, hang_up, interrupt };

/// Requests a stop once the current context is this many seconds old.
void set_budget(double seconds);
/// Returns why this rank should stop, or `Cause::none`. Any thread may call it.
Cause requested();
/// Returns the cause's name for messages, such as "SIGTERM".
std::string_view name_of(Cause cause);

/// Marks work that may be dropped midway: while this object exists, a request makes `check` throw.
class Interruptible {
 public:
  /// `activity` is a literal that completes "stopped by SIGTERM ...".
  explicit Interruptible(const char* activity);
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible();
};

/// Throws an `Error` with `ExitCode::stopped` if a stop was requested and an `Interruptible`
/// exists. It may throw on this rank alone, so call it only where that is handled, as in
/// `comm::together`.
void check();

}  // namespace rondo::stop
