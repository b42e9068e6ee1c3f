// Declares the options of the commands that make a graph file or a partition.
#pragma once

#include "gnn/graph/import/import.hpp"
#include "gnn/graph/partition/partition.hpp"
#include "options/option_set.hpp"

namespace rondo::gnn {

struct ImportCommandOptions : ImportOptions {
  bool is_directed = false;
};

struct GenerateOptions {
  SyntheticGraph shape;
  WriteOptions write;
};

void declare(options::OptionSet& options, ImportCommandOptions& import);
void declare(options::OptionSet& options, GenerateOptions& generate);
void declare(options::OptionSet& options, PartitionOptions& partition);

}  // namespace rondo::gnn
