#include "rondo/comm/session.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "fuse.hpp"
#include "mpi_handle.hpp"
#include "watchdog.hpp"

namespace rondo::comm {
namespace {

/// For ranks to learn that all of them have failed.
constexpr double kGraceSeconds = 3;
/// Thousands of ranks may take minutes to load the program and to meet.
constexpr double kStartSeconds = 600;

/// Alone, Open MPI would still start a daemon and probe every network, for a third of a second.
void skip_network_set_up_when_alone() {
  if (is_launched()) return;
  setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
  setenv("OMPI_MCA_pml", "ob1", 0);
  setenv("OMPI_MCA_btl", "self", 0);
}

Fuse guard(const Session::Report& report, double seconds, const char* event) {
  return {seconds, ExitCode::failed,
          [=] { report(failure("waited {} s for all ranks to {} MPI", seconds, event)); }};
}

}  // namespace

bool is_launched() {
  return std::ranges::any_of(std::array{"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK"},
                             [](const char* name) { return std::getenv(name) != nullptr; });
}

Session::Session(Report report) : report_(std::move(report)) {
  skip_network_set_up_when_alone();
  const Fuse fuse = guard(report_, kStartSeconds, "start");
  int granted = 0;
  check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &granted));
  if (granted < MPI_THREAD_SERIALIZED) throw failure("this MPI library does not allow threads");
  check(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
  auto handle = std::make_shared<Communicator::Handle>();
  handle->group = MPI_COMM_WORLD;
  world_ = Communicator(handle, Limits{});
  failures_ = world_->duplicate().with({.timeout_seconds = kGraceSeconds});
  if (world_->size() > 1) watchdog_ = std::make_unique<Watchdog>(world_->duplicate(), report_);
}

Session::~Session() {
  const Fuse fuse = guard(report_, std::max(Watchdog::deadline_seconds.load(), 10.0), "leave");
  watchdog_.reset();
  MPI_Finalize();
}

ExitCode Session::run(const std::function<void(const Communicator&)>& work) {
  try {
    work(*world_);
    world_->barrier();
    return ExitCode::done;
  } catch (const std::exception& exception) {
    const Error error = as_error(exception);
    try {
      failures_->barrier();
    } catch (const Error&) {
      watchdog_->abort(error, dynamic_cast<const Timeout*>(&exception) != nullptr);
    }
    if (world_->is_root()) report_(error);
    return error.code();
  }
}

}  // namespace rondo::comm
