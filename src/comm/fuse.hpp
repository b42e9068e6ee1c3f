#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <functional>
#include <mutex>
#include <thread>

#include "rondo/core/error.hpp"
#include "rondo/core/timer.hpp"

namespace rondo::comm {

/// Sleeps, unless the thread is told to stop. Returns the time that has passed, less any for which
/// the process was suspended: a job that a scheduler has paused has missed no deadline.
inline double nap(double seconds, const std::stop_token& token = {}) {
  const Stopwatch watch;
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, token, std::chrono::duration<double>(seconds),
                                         [] { return false; });
  return std::min(watch.seconds(), 3 * seconds);
}

/// Unless it is destroyed within `seconds`, calls `last_words` and ends the process. It guards the
/// MPI calls that cannot be polled.
class Fuse {
 public:
  Fuse(double seconds, ExitCode code, const std::function<void()>& last_words)
      : thread_([=](const std::stop_token& defused) {
          for (double burnt = 0; burnt < seconds; burnt += nap(1, defused)) {
            if (defused.stop_requested()) return;
          }
          last_words();
          std::_Exit(static_cast<int>(code));
        }) {}

 private:
  std::jthread thread_;
};

}  // namespace rondo::comm
