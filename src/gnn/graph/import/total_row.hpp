// Finds the row of sums that spreadsheets and reports add to a table, and that is no node.
#pragma once

#include <string>

#include "gnn/graph/import/graph_builder.hpp"

namespace rondo::gnn {

/// Whether an id is a word that labels such a row, such as "Grand Total".
bool names_a_total(std::string_view id);

/// Throws if the node's value in some column is the sum of all other nodes' values, in whatever
/// language the row is labelled. `place` says where the row is.
void refuse_total(const NodeDraft& nodes, NodeId node, const std::string& place);

}  // namespace rondo::gnn
