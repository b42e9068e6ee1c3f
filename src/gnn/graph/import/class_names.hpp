// Finds classes that the user probably did not mean, such as a word for "no label".
#pragma once

#include "gnn/graph/import/import.hpp"

namespace rondo::gnn {

/// Throws if a class looks like a missing label or like a list of other classes, unless `wanted`
/// shows that the user has decided on that. Warns of classes that are merely odd.
void check_class_names(const std::vector<std::string>& classes, const NodeColumns& wanted,
                       const std::string& table_name);

}  // namespace rondo::gnn
