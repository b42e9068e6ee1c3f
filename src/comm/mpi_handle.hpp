#pragma once

#include <mutex>

#include <mpi.h>

#include "rondo/comm/communicator.hpp"
#include "rondo/core/range.hpp"

namespace rondo::comm {

/// A session's groups live until `MPI_Finalize`. Freeing one is collective in name, and a rank can
/// unwind alone. A guest may come and go without end, so it frees its groups unless it unwinds;
/// neither Open MPI nor MPICH waits for other ranks in that.
struct Communicator::Handle {
  Handle() = default;
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle();

  MPI_Comm group = MPI_COMM_NULL;
  bool is_freed = false;  ///< As are the groups that are split from it.
};

/// Between `MPI_Init` and `MPI_Finalize`.
bool is_mpi_running();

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
