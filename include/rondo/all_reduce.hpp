// Rondo's all-reduce, for programs that start MPI themselves. It does the job of an in-place
// `MPI_Allreduce` that sums floats. Link the CMake target rondo::all_reduce.
#pragma once

#include <cstddef>
#include <memory>

#include <mpi.h>

namespace rondo {

/// Sums buffers of floats over the ranks of a communicator.
///
/// It starts no thread, prints nothing and handles no signal, and its messages cannot be confused
/// with the caller's. Only one thread of a process may call these objects at a time, and that
/// thread must be allowed to call MPI. Every error is thrown as a `std::runtime_error`.
class AllReduce {
 public:
  enum class Route {
    automatic,  ///< Uses shared memory inside a host, and chooses by size between hosts.
    ring        ///< Passes messages round a ring of all ranks, without shared memory.
  };

  /// Collective. All ranks must pass the same `route`. The object duplicates `comm`, which may be
  /// freed afterwards. `timeout_seconds` limits each wait for another rank, here and in `sum`.
  [[gnu::visibility("default")]] explicit AllReduce(MPI_Comm comm, Route route = Route::automatic,
                                                    double timeout_seconds = 1800);
  [[gnu::visibility("default")]] AllReduce(AllReduce&& other) noexcept;
  [[gnu::visibility("default")]] AllReduce& operator=(AllReduce&& other) noexcept;
  /// Waits for no other rank, and may run before or after `MPI_Finalize`.
  [[gnu::visibility("default")]] ~AllReduce();

  /// Collective. Replaces each value with its sum over the ranks, which must all pass the same
  /// `count`. All ranks get the same bits, and so does another run with the same ranks on each
  /// host. The first call with a given `count` makes a plan, which later calls reuse.
  ///
  /// After an error the values are undefined and messages may be under way, so end the job with
  /// `MPI_Abort`. Further calls throw.
  [[gnu::visibility("default")]] void sum(float* values, std::size_t count);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace rondo
