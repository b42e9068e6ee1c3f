#pragma once

#include "gnn/train/commands.hpp"
#include "gnn/train/layerwise.hpp"

namespace rondo::gnn {

/// A stored model on a graph, as `test` and `infer` need it.
struct Trained {
  /// Collective. `printed` is null unless the results will be turned into text. The nodes
  /// that the model was trained on are taken out of the split `unseen`, if that is given.
  Trained(const comm::Cluster& cluster, const ScoreOptions& options, const InferOptions* printed,
          std::optional<Split> unseen = std::nullopt);

  GraphFile file;
  Storage storage;
  Graph graph;
  std::map<std::size_t, NodeNames> names;  ///< Of the types that it may print.
  std::size_t left_out = 0;                ///< The nodes that were taken out of the split.
  GraphModel model;

 private:
  Trained(const comm::Cluster& cluster, const ScoreOptions& options, const InferOptions* printed,
          std::optional<Split> unseen, io::ArraySource& source);

  /// Loads the graph, and returns the model for it.
  GraphModel load(const ScoreOptions& options, const InferOptions* printed,
                  std::optional<Split> unseen, io::ArraySource& source);
};

}  // namespace rondo::gnn
