#include "rondo/comm/session.hpp"

#include <chrono>
#include <cstdlib>
#include <thread>

#include "rondo/core/timer.hpp"

#include "mpi_handle.hpp"

namespace rondo::comm {
namespace {

constexpr double kGraceSeconds = 3;

/// Alone, Open MPI would still start a daemon and probe every network, for a third of a second.
void skip_network_set_up_when_alone() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK"}) {
    if (std::getenv(name) != nullptr) return;
  }
  setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
  setenv("OMPI_MCA_pml", "ob1", 0);
  setenv("OMPI_MCA_btl", "self", 0);
}

/// Tells the higher ranks that this one has failed, and listens for a lower one saying the same.
bool is_lowest_failed_rank(MPI_Comm group, int rank, int size) {
  for (int higher = rank + 1; higher < size; ++higher) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(nullptr, 0, MPI_BYTE, higher, 0, group, &request);
    MPI_Request_free(&request);
  }
  int heard = 0;
  for (const Stopwatch watch; heard == 0 && watch.seconds() < 1;) {
    MPI_Iprobe(MPI_ANY_SOURCE, 0, group, &heard, MPI_STATUS_IGNORE);
  }
  return heard == 0;
}

}  // namespace

Session::Session() {
  skip_network_set_up_when_alone();
  int granted = 0;
  check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &granted));
  if (granted < MPI_THREAD_FUNNELED) throw failure("this MPI library does not allow threads");
  check(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
  auto handle = std::make_shared<Communicator::Handle>();
  handle->group = MPI_COMM_WORLD;
  world_ = Communicator(handle, Limits{});
  failures_ = world_->duplicate().with({.timeout_seconds = kGraceSeconds});
}

Session::~Session() { MPI_Finalize(); }

void Session::fail(ExitCode code, const std::function<void()>& report) const {
  try {
    failures_->barrier();
  } catch (const Error&) {
    if (is_lowest_failed_rank(failures_->handle_->group, world_->rank(), world_->size())) {
      report();
    } else {
      std::this_thread::sleep_for(std::chrono::duration<double>(2 * kGraceSeconds));
    }
    MPI_Abort(MPI_COMM_WORLD, static_cast<int>(code));
  }
  if (world_->is_root()) report();
}

}  // namespace rondo::comm
