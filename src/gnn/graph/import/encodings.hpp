// Chooses how each feature column is encoded (docs/graph-features.md). The choice rests on counts
// over all nodes and on a random sample of them, and looks at no label but those of training nodes.
#pragma once

#include "gnn/graph/import/graph_builder.hpp"

namespace rondo::gnn {

/// Sets the columns' encodings and the type's number of features, and logs what each column was
/// taken for. The split must be complete. Throws at a cell that is not of its column's kind.
void choose_encodings(NodeDraft& nodes, bool has_several_types);

}  // namespace rondo::gnn
