// Rondo's all-reduce beside the MPI library's, over a range of sizes.
#pragma once

#include "comm/reduction.hpp"
#include "io/file.hpp"

namespace rondo::bench {

struct AllReduceOptions {
  std::size_t min_bytes = sizeof(float);
  std::size_t max_bytes = std::size_t{256} << 20U;
  double seconds = 0.3;  ///< For each size.
  comm::ReduceOptions reduce;
  io::Path summary_path;
};

/// Collective. Prints a row for each size, from the least by doubling. Throws at a wrong sum.
void all_reduce(const comm::Cluster& cluster, const AllReduceOptions& options);

}  // namespace rondo::bench
