// The commands that only the Python package runs:
//
//   "describe model"  prints, as JSON, the kind of a model and the names of what it predicts.
//   "copy model"      writes a model's files into another folder (copy_model.hpp).
//   "list ids"        writes the ids of a graph's nodes as a table.
#pragma once

#include <memory>
#include <vector>

#include "options/command.hpp"

namespace rondo::binding {

std::vector<std::unique_ptr<options::Command>> make_tools();

}  // namespace rondo::binding
