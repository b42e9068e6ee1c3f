// Runs a program's work on the ranks that a launcher has started, or alone if there is only one.
#pragma once

#include <functional>
#include <memory>

#include "comm/communicator.hpp"
#include "core/error.hpp"

namespace rondo::comm {

/// Shows the error that ends a job. It is called on one rank, by any thread.
using Report = std::function<void(const Error&)>;
using Work = std::function<void(const Communicator& world)>;

/// Returns whether this process was started by mpirun, or by srun as one of several MPI ranks.
bool is_launched();

/// Keeps MPI running among the ranks that a launcher has started. If the process has started MPI
/// already, the session uses that and leaves it running.
class Session {
 public:
  /// A program that runs many commands frees each one's communicators (see `MpiGroup`).
  enum class Commands { one, many };

  /// Collective, as is the destructor, and called once in a process. Returns null if this process
  /// is the only rank. Throws if the launcher has started processes that cannot reach each other.
  static std::unique_ptr<Session> start(Report report, Commands commands);
  virtual ~Session() = default;

  virtual const Communicator& world() const = 0;
  /// Returns false once other code in the process has ended MPI.
  virtual bool is_running() const = 0;
  /// Collective. Calls `work` under a watchdog, which shares the calling thread's current
  /// `RunContext`. If `work` throws on all ranks, so does this. If it throws only on some, the
  /// error is reported, and the job is aborted within a few seconds.
  virtual void run(const Work& work) = 0;
};

/// Collective, and called once in a process. Calls `work` with the group of all ranks. Several
/// ranks run it with MPI and a watchdog; a single rank starts neither.
///
/// The watchdog shares the calling thread's current `RunContext`. So `work` must run its command in
/// that context, or the watchdog would not see --watchdog, nor pass on requests to stop.
///
/// If `work` throws on all ranks, one reports the error and all return its code. If it throws only
/// on some, the job is aborted within a few seconds. This function itself throws if the launcher
/// has started several processes that cannot reach each other.
ExitCode run_session(const Report& report, const Work& work);

}  // namespace rondo::comm
