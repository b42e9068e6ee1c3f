// The state of one command on one rank: its log, any request to stop it, and its timeline.
//
// Code at any depth logs, checks for a stop and marks its phase through the free functions in
// core/log.hpp, core/stop.hpp and core/timeline.hpp. Those act on the calling thread's current
// context, which a `Scope` sets and `on_threads` passes on to its threads. So commands that run in
// one process, in turn or at once, share nothing.
#pragma once

#include <atomic>
#include <fstream>
#include <functional>
#include <limits>
#include <mutex>
#include <string>
#include <vector>

#include "core/stop.hpp"
#include "core/timeline.hpp"

namespace rondo {

class RunContext {
 public:
  /// Receives each line of the log, without its line break. Calls do not overlap.
  using LogSink = std::function<void(std::string_view)>;

  /// Without a sink, the log goes to standard error.
  explicit RunContext(LogSink sink = {}) { log.sink = std::move(sink); }

  /// Asks the command to stop soon. A trainer saves first. Any thread may call this, as may a
  /// signal handler.
  void request_stop(stop::Cause cause = stop::Cause::interrupt) { stop.request = cause; }

  /// Returns the context of the calling thread's innermost `Scope`. Outside any, each thread has a
  /// context of its own.
  static RunContext& current();

  /// Makes a context the calling thread's current one, for as long as this object lives.
  class Scope {
   public:
    explicit Scope(RunContext& context);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    RunContext* outer_;
  };

  struct Log {
    LogSink sink;
    std::mutex mutex;
    bool is_enabled = true;
    std::string status;   ///< The line that stays below the log on a terminal.
    std::string backlog;  ///< The lines from before `copy` was opened.
    std::ofstream copy;   ///< A failed write is ignored, since a log is no reason to lose a run.
  };
  struct Stop {
    std::atomic<stop::Cause> request = stop::Cause::none;
    double start = timeline::now();  ///< A time budget counts from here.
    std::atomic<double> deadline = std::numeric_limits<double>::infinity();
    std::atomic<const char*> abandonable_activity = nullptr;
  };
  struct Timeline {
    std::atomic<const char*> phase = "start";
    std::atomic<bool> is_waiting = false;
    double phase_begin = 0;
    double idle_seconds = 0;
    std::size_t most_spans = 0;
    std::vector<timeline::Span> spans;
  };
  /// The command and the watchdog thread, if there is one, share these.
  struct Heartbeats {
    static constexpr double kDefaultDeadline = 60;
    std::atomic<double> deadline_seconds = kDefaultDeadline;  ///< How long a rank may be silent.
    std::atomic<bool> are_overdue = false;  ///< A third of that time has passed in silence.
  };

  Log log;
  Stop stop;
  Timeline timeline;
  Heartbeats heartbeats;
};

}  // namespace rondo
