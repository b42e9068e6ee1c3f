// Records which nodes a model was trained on, so that a test on another graph file does not score
// it on labels that it has seen. The record would reveal those labels, so only checkpoints hold it.
// A frozen model stores only the graph's digest and how its split was drawn.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "gnn/graph/graph.hpp"

namespace rondo::gnn {

class TrainingNodes {
 public:
  /// Collective. Hashes the ids and labels of the training nodes. Only rank 0 keeps them, in 12
  /// bytes a node.
  explicit TrainingNodes(GraphFile& file);

  /// Collective. Adds the nodes that the model of a warm start was trained on.
  void add_earlier(io::ArraySource& model, GraphFile& file);
  void save(io::ArraySink& sink) const;

 private:
  struct OfType {
    std::vector<std::uint64_t> ids;     // The hashes of the ids, in ascending order.
    std::vector<std::uint32_t> labels;  // A hash of the names of each node's classes.
  };

  std::string graph_digest_;
  std::string draw_;  // How the split was drawn, or empty if the user gave it.
  std::map<std::size_t, OfType> types_;
};

/// Collective. Removes the nodes that a stored model was trained on from a split of `file`, which
/// must fit the model, and returns their number. Throws if the model has no record of those nodes
/// and the split was drawn differently from the one that it was trained with.
std::size_t leave_out_training_nodes(io::ArraySource& model, GraphFile& file, Split split);

/// Collective. Turns the validation nodes that the model of a warm start was trained on into
/// training nodes, if it has a record of those.
void keep_validation_unseen(io::ArraySource& model, GraphFile& file);

}  // namespace rondo::gnn
