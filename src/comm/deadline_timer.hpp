#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <functional>
#include <mutex>
#include <thread>

#include "core/error.hpp"
#include "core/run_context.hpp"

namespace rondo::comm {

/// Sleeps, unless the thread is told to stop.
inline void nap(double seconds, const std::stop_token& token = {}) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, token, std::chrono::duration<double>(seconds),
                                         [] { return false; });
}

/// Unless it is destroyed within `seconds`, calls `last_words` and ends the process. It guards the
/// MPI calls that cannot be polled.
class DeadlineTimer {
 public:
  DeadlineTimer(double seconds, ExitCode code, const std::function<void()>& last_words)
      : thread_([=, &context = RunContext::current()](const std::stop_token& defused) {
          const RunContext::Scope scope(context);
          // Naps are counted, not the time, so that a job that was suspended has missed no
          // deadline.
          for (int naps = 0; naps < seconds; ++naps) {
            nap(1, defused);
            if (defused.stop_requested()) return;
          }
          last_words();
          std::_Exit(static_cast<int>(code));
        }) {}

 private:
  std::jthread thread_;
};

}  // namespace rondo::comm
