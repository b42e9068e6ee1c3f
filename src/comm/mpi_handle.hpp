#pragma once

#include <mutex>

#include <mpi.h>

#include "rondo/comm/communicator.hpp"
#include "rondo/core/range.hpp"

namespace rondo::comm {

/// Groups live until `MPI_Finalize`. Freeing one is collective, so no destructor may do it: one
/// rank can unwind alone.
struct Communicator::Handle {
  MPI_Comm group = MPI_COMM_NULL;
};

/// The main thread and the watchdog take turns in MPI. `MPI_THREAD_MULTIPLE` would cost more, and
/// rule out some transports.
inline std::timed_mutex mpi_turn;

/// Throws unless `status` is `MPI_SUCCESS`.
void check(int status);

template <class Function, class... Arguments>
void call(Function function, Arguments... arguments) {
  const std::scoped_lock turn(mpi_turn);
  check(function(arguments...));
}

inline bool is_complete(MPI_Request& request) {
  int complete = 0;
  call(MPI_Test, &request, &complete, MPI_STATUS_IGNORE);
  return complete != 0;
}

/// Calls `visit(first, count)` on pieces of `values` that each fit one message.
template <class T, class Visit>
void for_each_chunk(std::span<T> values, const Limits& limits, const Visit& visit) {
  const std::size_t most = std::max<std::size_t>(1, limits.max_message_bytes / sizeof(T));
  for (std::size_t first = 0; first < values.size(); first += most) {
    visit(values.data() + first, static_cast<int>(std::min(most, values.size() - first)));
  }
}

}  // namespace rondo::comm
