// Connects a graph's labels to the objectives. Each node type that the model predicts has its own.
#pragma once

#include <map>
#include <string>

#include "gnn/graph/graph.hpp"
#include "nn/objectives/evaluator.hpp"

namespace rondo::gnn {

/// Returns the objective for one of a model's node types. `class_sizes` are those of `nn::Target`.
std::unique_ptr<nn::Objective> objective_of(const Schema& model, std::size_t type,
                                            std::vector<std::size_t> class_sizes = {});

/// Compares a model's logits with a graph's labels. Each rank adds its own nodes.
class Scores {
 public:
  /// `model` is the schema of the graph that the model was trained on. Throws if this graph's
  /// labels are of another kind, or have a class that the model lacks.
  Scores(const Schema& model, const Graph& graph, const std::string& graph_name,
         nn::MetricsMode mode);

  /// Weights each node's loss by its class. `wanted` is "balanced", or has entries NAME=WEIGHT. The
  /// weights are scaled to a mean of 1 over the training nodes.
  void weight_classes(const std::vector<std::string>& wanted);

  /// Adds labelled nodes of one type, as `nn::Evaluator::add` does.
  double add(std::size_t type, std::span<const NodeId> nodes, MatrixView<const float> logits,
             MatrixView<float> gradient = {}, float scale = 1);
  /// Collective. Returns the metrics over all ranks and all types.
  nn::Evaluation finish(const comm::Communicator& comm);

 private:
  struct PredictedType {
    std::vector<std::uint32_t> model_class;  ///< The model's number for each class of the graph.
    std::unique_ptr<nn::Objective> objective;
    nn::Evaluator evaluator;
    std::vector<float> class_weights{};  ///< If there are any, they go by the model's numbers.
  };

  /// Returns the nodes' labels in the objective's form, valid until the next call.
  nn::Labels labels_of(std::size_t type, std::span<const NodeId> nodes);

  const Schema& model_;
  const Graph& graph_;
  std::map<std::size_t, PredictedType> types_;
  Buffer<float> labels_;
  std::vector<float> weights_;
};

}  // namespace rondo::gnn
