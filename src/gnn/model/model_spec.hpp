// Describes a graph model by its name and hyperparameters, which are stored with its weights.
#pragma once

#include <string>
#include <vector>

#include "io/arrays.hpp"

namespace rondo::gnn {

inline constexpr std::size_t kMaxLayers = 64;
inline constexpr std::size_t kMaxWidth = 65'536;

/// Chooses the weight of an edge u → v, with the names of DGL's GraphConv. `both` is (out-degree of
/// u · in-degree of v)^-½, `right` is 1 / in-degree, `left` is 1 / out-degree, and `none` is 1.
enum class Norm { both, right, left, none };

/// What a model predicts: labels of nodes, links between nodes, or labels of edges.
enum class Task { nodes, links, edges };
/// How the embeddings of two nodes give the score of a link (link_scorer.hpp).
enum class Decoder { dot, distmult, complex };

/// Holds every option that affects a model's predictions.
struct ModelSpec {
  std::string name;
  std::size_t layers = 3;
  std::size_t hidden = 256;
  std::size_t heads = 4;  ///< GAT splits each hidden layer into this many heads.
  /// This is the width of the embeddings of node types without features.
  std::size_t embedding_size = 64;
  Norm norm = Norm::both;  ///< Only GCN and R-GCN use this.
  /// If set, GCN and GAT add a self-loop to each node. On a heterograph they add a weight for the
  /// node's own row instead, as R-GCN always does.
  bool has_self = true;
  bool layer_norm = false;
  bool residual = false;
  bool projects_inputs = false;
  bool normalizes_features = false;

  Task task = Task::nodes;
  // The rest apply to links.
  Decoder decoder = Decoder::dot;
  /// If it is above 0, embeddings are scaled to unit length, and scores are divided by it.
  double temperature = 0;
  std::vector<std::size_t> relations{};  ///< The links of these relations are predicted.

  static ModelSpec load(const io::ArraySource& source);
  void save(io::ArraySink& sink) const;
};

std::string name_of(Norm norm);
std::string name_of(Task task);
std::string name_of(Decoder decoder);

/// Holds the dropout rates, which only training uses.
struct Dropouts {
  double hidden = 0;
  double input = 0;
  double attention = 0;
};

}  // namespace rondo::gnn
