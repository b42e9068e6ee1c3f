// `rondo gnn analyze`, which computes a measure of each node's place in the graph. It runs on the
// threads of one rank.
#pragma once

#include "comm/cluster.hpp"
#include "options/option_set.hpp"

namespace rondo::gnn {

enum class Analysis { pagerank, components, bfs, triangles, cores };

/// `declare` says what each member means.
struct AnalyzeOptions {
  std::optional<Analysis> analysis;
  io::Path graph_path;
  io::Path output_path;
  io::Path nodes_path;
  std::string id_column;
  std::string node_type;
  std::string source;
  std::string source_type;
  double damping = 0.85;
  std::size_t memory_budget = 0;
  io::Path scratch_dir;
};

void declare(options::OptionSet& options, AnalyzeOptions& analyze);
/// Collective. Only rank 0 works.
void analyze(const comm::Cluster& cluster, const AnalyzeOptions& options);

}  // namespace rondo::gnn
