// Matches a graph to a stored model, which may have been trained on an earlier one: its node types
// and relations, and its feature columns by name.
#pragma once

#include "gnn/graph/graph_file.hpp"

namespace rondo::gnn {

/// Returns the name of an array in which a model describes a type's input (docs/formats.md).
std::string input_array(std::size_t type, std::string_view name);

/// Collective. Throws unless the model can predict on the graph. Otherwise it makes the graph's
/// features come in the model's encodings, and warns of the columns that have drifted. Returns the
/// model's schema, with the graph's numbers of nodes.
Schema match_to_model(io::ArraySource& model, GraphFile& file);

}  // namespace rondo::gnn
