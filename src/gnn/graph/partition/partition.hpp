// Splits a graph file into a partition folder (docs/partitions.md). It flattens the graph, assigns
// the nodes to parts by one of three methods, refines the assignment, and writes the files.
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
  /// By default, METIS splits a small graph and streaming a large one.
  std::optional<Partitioner> method;
  std::uint64_t seed = 0;
  bool overwrite = false;
};

/// Returns the files that `partition_graph` would replace or remove.
std::vector<io::Output> outputs_of(const PartitionOptions& options);

/// Writes the partition, and returns a report on its cut, halos and balance. `alone` must have
/// exactly one rank.
std::string partition_graph(const comm::Cluster& alone, const PartitionOptions& options);

}  // namespace rondo::gnn
