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

class MpiSession final : public Session {
 public:
  MpiSession(Report report, Commands commands) : report_(std::move(report)) {
    const DeadlineTimer timer = guard(kStartSeconds, "start");
    // Threads take turns in MPI, for which MPI_THREAD_SERIALIZED should be enough. But at that
    // level, older versions of Open MPI tell UCX that there is only one thread, and UCX then leaves
    // out the memory barriers without which InfiniBand messages can be corrupted.
    int granted = 0;
    check(owns_mpi_ ? MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &granted)
                    : MPI_Query_thread(&granted));
    if (granted < MPI_THREAD_SERIALIZED)
      throw failure("MPI does not allow threads here; it needs MPI_THREAD_SERIALIZED or more");
    if (owns_mpi_) check(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    world_ = commands == Commands::many
                 ? borrow_communicator(MPI_COMM_WORLD, {})
                 : Communicator(std::make_shared<MpiGroup>(MPI_COMM_WORLD, false), {});
    failures_ = world_.duplicate().with({.timeout_seconds = kGraceSeconds});
    heartbeats_ = duplicate(MPI_COMM_WORLD);
  }
  MpiSession(const MpiSession&) = delete;
  MpiSession& operator=(const MpiSession&) = delete;
  ~MpiSession() override {
    if (!owns_mpi_ || !is_running()) return;
    const DeadlineTimer timer = guard_of_leaving();
    MPI_Finalize();
  }

  const Communicator& world() const override { return world_; }
  bool is_running() const override {
    int has_ended = 0;
    MPI_Finalized(&has_ended);
    return has_ended == 0;
  }

  void run(const Work& work) override {
    std::optional<Watchdog> watchdog;
    if (world_.size() > 1) watchdog.emplace(world_, heartbeats_, report_);
    std::optional<Error> error;
    try {
      work(world_);
      world_.barrier();
    } catch (const std::exception& exception) {
      error = as_error(exception);
      // A barrier with a short timeout tells whether all ranks have failed, and can end in order.
      try {
        failures_.barrier();
      } catch (const Error&) {
        watchdog.value().abort(*error, dynamic_cast<const Timeout*>(&exception) != nullptr);
      }
    }
    const DeadlineTimer timer = guard_of_leaving();
    watchdog.reset();
    if (error) throw Error(*error);
  }

 private:
  DeadlineTimer guard(double seconds, const char* event) const {
    return {seconds, ExitCode::failed, [this, seconds, event] {
              report_(failure("waited {} s for all ranks to {} MPI", seconds, event));
            }};
  }
  DeadlineTimer guard_of_leaving() const {
    return guard(std::max(RunContext::current().heartbeats.deadline_seconds.load(), 10.0), "leave");
  }

  Report report_;
  bool owns_mpi_ = result_of<int>(MPI_Initialized) == 0;
  Communicator world_ = Communicator::alone();
  Communicator failures_ = Communicator::alone();  // Ranks that have failed meet on it.
  MPI_Comm heartbeats_ = MPI_COMM_NULL;            // Each watchdog uses it in turn.
};

}  // namespace

bool is_launched() {
  const Launch launch = Launch::detect();
  return launch.kind == Launch::Kind::ranks || launch.is_by_mpirun;
}

std::unique_ptr<Session> Session::start(Report report, Commands commands) {
  const Launch launch = Launch::detect();
  if (launch.kind == Launch::Kind::unconnected) {
    throw bad_input(
        "srun started {} tasks without PMIx, so each would do the whole job alone; use "
        "`srun --mpi=pmix` or mpirun, or `srun -n 1` for one process",
        launch.size.value());
  }
  if (launch.kind == Launch::Kind::alone) return nullptr;
  auto session = std::make_unique<MpiSession>(std::move(report), commands);
  if (launch.size && launch.size != session->world().size()) {
    throw bad_input(
        "the launcher started {} processes, but MPI has connected {}; use `srun --mpi=pmix`, or "
        "the mpirun of the MPI library that Rondo was built with",
        *launch.size, session->world().size());
  }
  return session;
}

ExitCode run_session(const Report& report, const Work& work) {
  const std::unique_ptr<Session> session = Session::start(report, Session::Commands::one);
  // MPI ends a rank whose mpirun is gone. Without MPI, the kernel has to tell it.
  if (!session && is_launched()) prctl(PR_SET_PDEATHSIG, SIGTERM);
  try {
    session ? session->run(work) : work(Communicator::alone());
    return ExitCode::done;
  } catch (const std::exception& exception) {
    const Error error = as_error(exception);
    if (!session || session->world().is_root()) report(error);
    return error.code();
  }
}

}  // namespace rondo::comm
