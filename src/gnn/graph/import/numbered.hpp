// Reads the parts of a graph whose nodes are numbered from 0, as OGB and NumPy store them.
#pragma once

#include "gnn/graph/import/graph_builder.hpp"
#include "io/number_rows.hpp"

namespace rondo::gnn {

/// Returns the one whole number that `rows` holds.
std::size_t read_count(io::NumberRows& rows);

// These two return their number of rows, which `require_one_row_per_node` checks.
std::size_t read_features(io::NumberRows& rows, NodeDraft& nodes);
std::size_t read_labels(io::NumberRows& rows, NodeDraft& nodes);
void require_one_row_per_node(const io::NumberRows& rows, std::size_t count,
                              const NodeDraft& nodes);

/// Reads a pair of node numbers from each row. The nodes must have been counted.
void read_edges(io::NumberRows& rows, EdgeDraft& relation);
/// Reads a split as node numbers, or as a 0 or 1 for each node. The labels must have been read.
void read_split(io::NumberRows& rows, Split split, NodeDraft& nodes);

}  // namespace rondo::gnn
