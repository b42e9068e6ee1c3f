// `rondo bench allreduce` times Rondo's all-reduce beside MPI_Allreduce over a range of message
// sizes, and checks the sums of both.
#pragma once

#include "comm/reduction.hpp"
#include "io/file.hpp"

namespace rondo::bench {

struct AllReduceOptions {
  std::size_t min_bytes = sizeof(float);
  std::size_t max_bytes = std::size_t{256} << 20U;
  double seconds = 0.3;  ///< Each size is timed for about this long.
  comm::ReduceOptions reduce;
  io::Path summary_path;
};

/// Collective. Prints a row for each size, doubling from `min_bytes`. Throws if a sum is wrong.
void all_reduce(const comm::Cluster& cluster, const AllReduceOptions& options);

}  // namespace rondo::bench
