// Rondo's all-reduce, for programs that start MPI themselves. Link rondo::all_reduce.
#pragma once

#include <cstddef>
#include <memory>

#include <mpi.h>

namespace rondo {

/// Sums buffers of floats over the ranks of a communicator.
///
/// It starts no thread, prints nothing and handles no signal, and its messages cannot meet the
/// caller's. Only one thread of a process may be inside these objects at a time, and it must be one
/// that may call MPI. Every error is a `std::runtime_error`.
class AllReduce {
 public:
  enum class Route {
    automatic,  ///< Shared memory inside a host; between hosts, an algorithm that suits the size.
    ring        ///< A ring of messages through all ranks.
  };

  /// Collective, with the same `route` on all ranks. `comm` is only read, and may be freed
  /// afterwards. `timeout_seconds` limits each wait for another rank, here and in `sum`.
  [[gnu::visibility("default")]] explicit AllReduce(MPI_Comm comm, Route route = Route::automatic,
                                                    double timeout_seconds = 1800);
  [[gnu::visibility("default")]] AllReduce(AllReduce&& other) noexcept;
  [[gnu::visibility("default")]] AllReduce& operator=(AllReduce&& other) noexcept;
  /// Waits for no other rank, and may run before or after `MPI_Finalize`.
  [[gnu::visibility("default")]] ~AllReduce();

  /// Collective, with the same `count` on all ranks. Replaces each value with its sum over the
  /// ranks. All ranks get the same bits, and so does another run on the same layout of ranks.
  /// The first call with a `count` makes a plan, which later ones reuse.
  ///
  /// After an error the values are undefined and messages may be under way, so end the job with
  /// `MPI_Abort`. Further calls throw.
  [[gnu::visibility("default")]] void sum(float* values, std::size_t count);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace rondo
