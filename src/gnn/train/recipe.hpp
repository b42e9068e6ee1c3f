// The defaults of `gnn train` that depend on the graph: the network, its regularisation and the
// length of the run. A few rules choose among well-known recipes, by measures that are the same on
// any ranks, hosts and partition. docs/graphs.md lists them.
#pragma once

#include "gnn/train/examples.hpp"

namespace rondo::gnn {

/// Collective. Sets the options that neither the user nor a resumed run has decided, and logs them
/// as flags. With a named model it leaves the network alone, and in a warm start the decoder too.
void choose_recipe(options::OptionSet& declared, TrainOptions& training, GraphFile& file,
                   const Examples& examples, bool is_warm);

}  // namespace rondo::gnn
