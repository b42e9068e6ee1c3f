// What `gnn infer` does with a model of links. Both functions are collective.
#pragma once

#include "gnn/train/loaded_model.hpp"

namespace rondo::gnn {

/// Writes the score of each pair in the table that --pairs names, in its order.
void score_pairs(LoadedModel& loaded, const InferOptions& options);
/// Writes each node's best links that the graph lacks, for --top-k.
void recommend_links(LoadedModel& loaded, const InferOptions& options);

}  // namespace rondo::gnn
