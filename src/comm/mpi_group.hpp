// A group of ranks that talk through MPI, and the rules for calling MPI. Collectives use MPI's
// non-blocking calls, so that every wait has a deadline.
#pragma once

#include <mutex>

#include <mpi.h>

#include "comm/group.hpp"

namespace rondo::comm {

class MpiGroup final : public Group {
 public:
  /// With `is_freed`, the destructor frees `handle`, and the groups that are split from this one
  /// free theirs. A job's own groups are not freed but live until `MPI_Finalize`, because freeing
  /// is collective in name and a rank can unwind alone. A library may make groups without end, so
  /// it does free them; neither Open MPI nor MPICH waits for other ranks in that call.
  MpiGroup(MPI_Comm handle, bool is_freed);
  MpiGroup(const MpiGroup&) = delete;
  MpiGroup& operator=(const MpiGroup&) = delete;
  ~MpiGroup() override;

  int rank() const override;
  int size() const override;

  std::shared_ptr<Group> split(int colour, int order) override;
  std::shared_ptr<Group> split_by_host() override;

  void barrier(const Communicator& caller) override;
  void broadcast(const Communicator& caller, std::span<std::byte> bytes, int root) override;
  void sum(const Communicator& caller, std::span<double> values) override;
  void sum(const Communicator& caller, std::span<std::uint64_t> values) override;
  void max(const Communicator& caller, std::span<double> values) override;
  void bit_or(const Communicator& caller, std::span<std::uint64_t> words) override;
  void all_gather(const Communicator& caller, std::span<const std::byte> mine,
                  std::span<std::byte> all) override;
  void all_to_all(const Communicator& caller, std::span<const std::uint64_t> outgoing,
                  std::span<std::uint64_t> incoming) override;
  void blocking_sum(const Communicator& caller, std::span<float> values) override;

  std::unique_ptr<Requests> make_requests() override;
  void make_progress() override;

 private:
  MPI_Comm handle_;
  bool is_freed_;
};

/// Whether the process is between `MPI_Init` and `MPI_Finalize`.
bool is_mpi_running();

/// The main thread, the watchdog and the threads that poll transfers hold this lock while they are
/// inside MPI, so the library never sees two calls at once.
inline std::timed_mutex mpi_turn;

/// Throws unless `status` is `MPI_SUCCESS`.
void check(int status);

/// Calls an MPI function under the lock, and throws if it fails.
template <class Function, class... Arguments>
void call(Function function, Arguments... arguments) {
  const std::scoped_lock turn(mpi_turn);
  check(function(arguments...));
}

/// Collective. Returns a new MPI communicator with the same ranks as `handle`.
MPI_Comm duplicate(MPI_Comm handle);

}  // namespace rondo::comm
