#pragma once

#include "rondo/gnn/commands.hpp"
#include "rondo/gnn/layerwise.hpp"

namespace rondo::gnn {

/// A stored model on a graph, as `test` and `infer` need it.
struct Trained {
  /// Collective. `printed` is null unless the results will be turned into text.
  Trained(const comm::Cluster& cluster, const ScoreOptions& options, const InferOptions* printed);

  graph::GraphFile file;
  Storage storage;
  graph::Graph graph;
  std::map<std::size_t, graph::NodeNames> names;  ///< Of the types that it may print.
  GraphModel model;

 private:
  Trained(const comm::Cluster& cluster, const ScoreOptions& options, const InferOptions* printed,
          io::ArraySource& source);

  /// Loads the graph, and returns the model for it.
  GraphModel load(const ScoreOptions& options, const InferOptions* printed,
                  io::ArraySource& source);
};

}  // namespace rondo::gnn
