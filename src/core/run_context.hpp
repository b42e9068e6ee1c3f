// The state of one command on one rank: its log, any request to stop it, its timeline, and any
// tables that it is given in memory.
//
// Code at any depth logs, checks for a stop and marks its phase through the free functions in
// core/log.hpp, core/stop.hpp and core/timeline.hpp. Those act on the calling thread's current
// context, which a `Scope` sets and `on_threads` passes on to its threads. A thread that is started
// in any other way needs a `Scope` before it calls them.
//
// Give each command a new context. A used one keeps its request to stop, its deadline and its log
// file.
#pragma once

#include <atomic>
#include <fstream>
#include <future>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "core/stop.hpp"
#include "core/timeline.hpp"

namespace rondo {

namespace table {
class Frame;
}

/// A program that runs commands within its own process derives from this, to get what would
/// otherwise go to the standard streams. Any thread may call it, but calls do not overlap.
class Listener {
 public:
  virtual ~Listener() = default;

  /// Receives each line of the log, without its line break.
  virtual void on_log(std::string_view /*line*/) {}
  /// Receives the progress bar, or empty text when that ends.
  virtual void on_status(std::string_view /*text*/) {}
  /// Receives a result that the command would print, such as the scores of a test.
  virtual void on_output(std::string_view /*text*/) {}
  /// Receives a validation's result as a JSON object, on every rank. If it returns true on any,
  /// the run ends there, with its best model so far.
  virtual bool on_validation(std::string_view /*json*/) { return false; }
};

class RunContext {
 public:
  /// Without a listener, the log goes to standard error. A listener must outlive the context.
  explicit RunContext(Listener* listener = nullptr) { log.listener = listener; }

  /// Asks the command to stop soon. A trainer saves first. Any thread may call this, as may a
  /// signal handler.
  void request_stop(stop::Cause cause = stop::Cause::interrupt) { stop.request = cause; }

  /// Returns the context of the calling thread's innermost `Scope`. Outside any, each thread has a
  /// context of its own.
  static RunContext& current() {
    if (innermost != nullptr) return *innermost;
    thread_local RunContext own;
    return own;
  }

  /// Makes a context the calling thread's current one, for as long as this object lives.
  class Scope {
   public:
    explicit Scope(RunContext& context) : outer_(std::exchange(innermost, &context)) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { innermost = outer_; }

   private:
    RunContext* outer_;
  };

  struct Log {
    Listener* listener = nullptr;
    std::mutex mutex;
    bool is_enabled = true;
    std::string status;   ///< The line that stays below the log on a terminal.
    std::string backlog;  ///< The lines that were logged before `copy` was opened.
    /// The log file. Failed writes are ignored, so that they cannot end a run.
    std::ofstream copy;
  };
  struct Stop {
    std::atomic<stop::Cause> request = stop::Cause::none;
    double start = timeline::now();  ///< A time budget counts from here.
    std::atomic<double> deadline = std::numeric_limits<double>::infinity();
    std::atomic<const char*> interruptible_activity = nullptr;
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
    /// For how long a rank may send no heartbeat (--watchdog).
    std::atomic<double> deadline_seconds = kDefaultDeadline;
    /// Whether a third of that has passed without a heartbeat.
    std::atomic<bool> are_overdue = false;
  };

  Log log;
  Stop stop;
  Timeline timeline;
  Heartbeats heartbeats;
  /// Tables in memory. Wherever the command reads a table, such a name may stand for a path.
  std::map<std::string, std::shared_ptr<const table::Frame>> frames;

 private:
  static inline thread_local RunContext* innermost = nullptr;
};

/// Calls `work` on a new thread, which shares the calling thread's current context.
template <class Work>
auto in_background(Work work) {
  return std::async(std::launch::async, [work, &context = RunContext::current()] {
    const RunContext::Scope scope(context);
    return work();
  });
}

}  // namespace rondo
