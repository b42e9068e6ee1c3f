#include "comm/session.hpp"

#include <algorithm>
#include <csignal>

#include <sys/prctl.h>

#include "comm/deadline_timer.hpp"
#include "comm/launch.hpp"
#include "comm/mpi_group.hpp"
#include "comm/watchdog.hpp"

namespace rondo::comm {
namespace {

/// How long a failed rank waits for all others to fail too, before it aborts the job.
constexpr double kGraceSeconds = 3;
/// Thousands of ranks may take minutes to load the program and to connect.
constexpr double kStartSeconds = 600;

/// Keeps MPI and the watchdog running for as long as it exists.
class MpiSession {
 public:
  explicit MpiSession(const Report& report) : report_(report) {
    const DeadlineTimer timer = guard(kStartSeconds, "start");
    // Threads take turns in MPI, for which MPI_THREAD_SERIALIZED should be enough. But at that
    // level, older versions of Open MPI tell UCX that there is only one thread, and UCX then leaves
    // out the memory barriers without which InfiniBand messages can be corrupted.
    int granted = 0;
    check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &granted));
    if (granted < MPI_THREAD_SERIALIZED) throw failure("this MPI library does not allow threads");
    check(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    world_ = Communicator(std::make_shared<MpiGroup>(MPI_COMM_WORLD, false), Limits{});
    failures_ = world_.duplicate().with({.timeout_seconds = kGraceSeconds});
    if (world_.size() > 1) watchdog_.emplace(world_, duplicate(MPI_COMM_WORLD), report_);
  }
  MpiSession(const MpiSession&) = delete;
  MpiSession& operator=(const MpiSession&) = delete;
  ~MpiSession() {
    const DeadlineTimer timer =
        guard(std::max(RunContext::current().heartbeats.deadline_seconds.load(), 10.0), "leave");
    watchdog_.reset();
    MPI_Finalize();
  }

  int size() const { return world_.size(); }

  /// Collective. Calls `work`. If that throws, a barrier with a short timeout tells whether it has
  /// thrown on all ranks, in which case they can exit in order.
  ExitCode run(const Work& work) {
    try {
      work(world_);
      world_.barrier();
      return ExitCode::done;
    } catch (const std::exception& exception) {
      const Error error = as_error(exception);
      try {
        failures_.barrier();
      } catch (const Error&) {
        watchdog_.value().abort(error, dynamic_cast<const Timeout*>(&exception) != nullptr);
      }
      if (world_.is_root()) report_(error);
      return error.code();
    }
  }

 private:
  DeadlineTimer guard(double seconds, const char* event) const {
    return {seconds, ExitCode::failed, [this, seconds, event] {
              report_(failure("waited {} s for all ranks to {} MPI", seconds, event));
            }};
  }

  const Report& report_;
  Communicator world_ = Communicator::alone();
  Communicator failures_ = Communicator::alone();  // Only that barrier uses it.
  std::optional<Watchdog> watchdog_;
};

ExitCode run_alone(const Report& report, const Work& work) {
  try {
    work(Communicator::alone());
    return ExitCode::done;
  } catch (const std::exception& exception) {
    const Error error = as_error(exception);
    report(error);
    return error.code();
  }
}

}  // namespace

bool is_launched() {
  const Launch launch = Launch::detect();
  return launch.kind == Launch::Kind::ranks || launch.is_by_mpirun;
}

ExitCode run_session(const Report& report, const Work& work) {
  const Launch launch = Launch::detect();
  if (launch.kind == Launch::Kind::unconnected) {
    throw bad_input(
        "srun started {} tasks without PMIx, so each would do the whole job alone; use "
        "`srun --mpi=pmix` or mpirun, or `srun -n 1` for one process",
        launch.size.value());
  }
  if (launch.kind == Launch::Kind::alone) {
    // MPI ends a rank whose mpirun is gone. Without MPI, the kernel has to tell it.
    if (launch.is_by_mpirun) prctl(PR_SET_PDEATHSIG, SIGTERM);
    return run_alone(report, work);
  }
  MpiSession session(report);
  if (launch.size && launch.size != session.size()) {
    throw bad_input(
        "the launcher started {} processes, but MPI has connected {}; use `srun --mpi=pmix`, or "
        "the mpirun of the MPI library that Rondo was built with",
        *launch.size, session.size());
  }
  return session.run(work);
}

}  // namespace rondo::comm
