// Splits a graph file into a partition folder (docs/partitions.md).
#pragma once

#include <optional>
#include <string>

#include "comm/cluster.hpp"
#include "io/outputs.hpp"

namespace rondo::gnn {

enum class Partitioner { metis, stream, hash };

struct PartitionOptions {
  io::Path graph_path;
  io::Path output;
  std::size_t parts = 0;
  std::optional<Partitioner> method;  ///< None is METIS for a small graph, and otherwise streaming.
  std::uint64_t seed = 0;
  bool overwrite = false;
};

/// The files that `partition_graph` would replace or remove.
std::vector<io::Output> outputs_of(const PartitionOptions& options);

/// Returns a report on the cut, the halos and the balance. `alone` has one rank.
std::string partition_graph(const comm::Cluster& alone, const PartitionOptions& options);

}  // namespace rondo::gnn
