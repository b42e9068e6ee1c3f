// Reads and writes a network as a TOML file of operations (docs/networks.md). Reading checks only
// the file's form. Building the network checks the operations, and names their lines.
#pragma once

#include <set>

#include "ctr/model/model_spec.hpp"

namespace rondo::ctr {

/// Appends a file's operations to a model. A size in it may be the name of a flag, such as
/// "hidden", and is then taken from the model's options. Returns the flags that it has used so.
/// Throws, naming `origin` and the line, unless the text is such a file.
std::set<std::string> read_network(std::string_view text, const std::string& origin,
                                   ModelBuilder& model);

/// Returns a file that gives the same operations.
std::string network_text(const ModelSpec& spec);

}  // namespace rondo::ctr
