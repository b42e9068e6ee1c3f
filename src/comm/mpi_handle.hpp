#pragma once

#include <mpi.h>

#include "rondo/comm/communicator.hpp"
#include "rondo/core/range.hpp"

namespace rondo::comm {

/// Groups live until `MPI_Finalize`. Freeing one is collective, so no destructor may do it: one
/// rank can unwind alone.
struct Communicator::Handle {
  MPI_Comm group = MPI_COMM_NULL;
};

/// Throws unless `status` is `MPI_SUCCESS`.
void check(int status);

/// Calls `visit(first, count)` on pieces of `values` that each fit one message.
template <class T, class Visit>
void for_each_chunk(std::span<T> values, const Limits& limits, const Visit& visit) {
  const std::size_t most = std::max<std::size_t>(1, limits.max_message_bytes / sizeof(T));
  for (std::size_t first = 0; first < values.size(); first += most) {
    visit(values.data() + first, static_cast<int>(std::min(most, values.size() - first)));
  }
}

}  // namespace rondo::comm
