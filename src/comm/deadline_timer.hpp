// Puts a time limit on MPI calls that cannot be polled, such as MPI_Init and MPI_Finalize. A thread
// sleeps until the limit, and then ends the process.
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

/// Sleeps for this long, or until a stop is requested through `token`.
inline void sleep_for(double seconds, const std::stop_token& token = {}) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, token, std::chrono::duration<double>(seconds),
                                         [] { return false; });
}

/// Calls `on_expiry` and ends the process with `code`, unless it is destroyed within `seconds`.
class DeadlineTimer {
 public:
  DeadlineTimer(double seconds, ExitCode code, const std::function<void()>& on_expiry)
      : thread_([=, &context = RunContext::current()](const std::stop_token& token) {
          const RunContext::Scope scope(context);
          // This counts sleeps instead of reading the clock, so that time for which the job was
          // suspended does not count.
          for (int slept = 0; slept < seconds; ++slept) {
            sleep_for(1, token);
            if (token.stop_requested()) return;
          }
          on_expiry();
          std::_Exit(static_cast<int>(code));
        }) {}

 private:
  std::jthread thread_;
};

}  // namespace rondo::comm
