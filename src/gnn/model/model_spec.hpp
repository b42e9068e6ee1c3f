#pragma once

#include <string>

#include "io/arrays.hpp"

namespace rondo::gnn {

inline constexpr std::size_t kMaxLayers = 64;
inline constexpr std::size_t kMaxWidth = 65'536;

/// What an edge u → v is scaled by, with DGL's names: (out-degree of u · in-degree of v)^-½, the
/// in-degree's inverse, the out-degree's, or nothing.
enum class Norm { both, right, left, none };

/// What a model computes, and so what is stored with it.
struct ModelSpec {
  std::string name;
  std::size_t layers = 3;
  std::size_t hidden = 256;
  std::size_t heads = 4;            ///< Of GAT's hidden layers, which they divide.
  std::size_t embedding_size = 64;  ///< For node types without features.
  Norm norm = Norm::both;           ///< Of GCN and R-GCN.
  /// GCN and GAT add a loop to each node; R-GCN adds a weight for the node's own row.
  bool has_self = true;
  bool layer_norm = false;
  bool residual = false;
  bool projects_inputs = false;
  bool normalizes_features = false;

  static ModelSpec load(const io::ArraySource& source);
  void save(io::ArraySink& sink) const;
};

std::string name_of(Norm norm);

/// Rates, which only training uses.
struct Dropouts {
  double hidden = 0;
  double input = 0;
  double attention = 0;
};

}  // namespace rondo::gnn
