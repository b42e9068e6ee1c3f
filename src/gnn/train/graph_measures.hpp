// Measures a graph's features and labels, by streaming them from its file. Both functions are
// collective, and give the same result on any ranks, hosts and partition.
#pragma once

#include <optional>

#include "gnn/graph/graph_file.hpp"

namespace rondo::gnn {

/// Returns whether a type's features are like a bag of words: at most an eighth of the values are
/// not zero, and none is negative, as those of a standardised column would be.
bool is_bag_of_words(GraphFile& file, std::size_t type);

/// Returns how often an edge of a homogeneous graph joins two nodes of one class, on a scale where
/// 0 is chance and 1 is always (Platonov et al., 2023). It looks at the edges among the training
/// and validation nodes. Returns `nullopt` if those are too few to tell, or a label is not one
/// class.
std::optional<double> adjusted_homophily(GraphFile& file);

}  // namespace rondo::gnn
