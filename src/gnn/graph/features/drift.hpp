// Compares a graph's feature columns with those that a model was trained on. It reads a sample of
// the nodes as the model does, and leaves the judgement to `table::describe_drift`.
#pragma once

#include "gnn/graph/features/columns.hpp"
#include "gnn/graph/graph_file.hpp"

namespace rondo::gnn {

/// Collective. Logs a warning for each column that has drifted. `trained` are the model's columns,
/// which must have been passed to `GraphFile::encode_as`.
void warn_of_drift(const FeatureColumns& trained, GraphFile& file, std::size_t type);

}  // namespace rondo::gnn
