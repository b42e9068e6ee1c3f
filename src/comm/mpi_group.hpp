// The transport for ranks that talk through MPI, and the rules for calling MPI. Collectives use
// MPI's non-blocking calls, so that every wait can have a deadline.
#pragma once

#include <mutex>

#include <mpi.h>

#include "comm/group.hpp"

namespace rondo::comm {

/// The main thread, the watchdog and the threads that poll transfers hold this lock while they are
/// inside MPI, so the library never sees two calls at once.
inline std::timed_mutex mpi_mutex;

/// Throws unless `status` is `MPI_SUCCESS`.
void check(int status);

/// Calls an MPI function under the lock, and throws if it fails.
template <class Function, class... Arguments>
void call(Function function, Arguments... arguments) {
  const std::scoped_lock turn(mpi_mutex);
  check(function(arguments...));
}

/// Calls an MPI function whose last parameter is its output, and returns that output.
template <class Result, class Function, class... Arguments>
Result result_of(Function function, Arguments... arguments) {
  Result result{};
  call(function, arguments..., &result);
  return result;
}

class MpiGroup final : public Group {
 public:
  /// With `is_freed`, the destructor frees `handle`, and the groups that are split from this one
  /// free theirs. A job's own groups instead live until `MPI_Finalize`, because the standard makes
  /// freeing collective and a rank can unwind alone. A library may make any number of groups, so it
  /// does free them; neither Open MPI nor MPICH waits for other ranks in that call.
  MpiGroup(MPI_Comm handle, bool is_freed) : handle_(handle), is_freed_(is_freed) {}
  MpiGroup(const MpiGroup&) = delete;
  MpiGroup& operator=(const MpiGroup&) = delete;
  ~MpiGroup() override;

  int rank() const override { return result_of<int>(MPI_Comm_rank, handle_); }
  int size() const override { return result_of<int>(MPI_Comm_size, handle_); }
  std::shared_ptr<Group> split(int colour, int order) override;
  std::shared_ptr<Group> split_by_host() override;
  void blocking_sum(std::span<float> values) override;
  std::unique_ptr<Requests> make_requests() override;
  void make_progress() override;

 private:
  MPI_Comm handle_;
  bool is_freed_;
};

/// Collective. Returns a new MPI communicator with the same ranks as `handle`.
MPI_Comm duplicate(MPI_Comm handle);

/// Collective. Joins a program that starts and ends MPI itself, and so has no session and no
/// watchdog. Returns a duplicate of `theirs`, which stays as it is. The duplicate, and any group
/// that is split from it, is freed with its last handle.
Communicator borrow_communicator(MPI_Comm theirs, const Limits& limits);

}  // namespace rondo::comm
