#pragma once

#include "rondo/gnn/commands.hpp"
#include "rondo/gnn/layerwise.hpp"

namespace rondo::gnn {

/// A stored model on a graph, as `test` and `infer` need it.
struct Trained {
  /// Collective. `prints_rows` says that the results will be turned into text.
  Trained(const comm::Cluster& cluster, const ScoreOptions& options, bool prints_rows);

  graph::GraphFile file;
  Storage storage;
  graph::Graph graph;
  std::vector<graph::NodeNames> names;  ///< By type, if it prints rows.
  GraphModel model;

 private:
  Trained(const comm::Cluster& cluster, const ScoreOptions& options, bool prints_rows,
          io::ArraySource& source);

  /// Loads the graph, and returns the model for it.
  GraphModel load(const ScoreOptions& options, bool prints_rows, io::ArraySource& source);
};

}  // namespace rondo::gnn
