// What the files of the `rondo gnn` commands share.
#pragma once

#include "cli/command.hpp"
#include "gnn/storage/storage.hpp"

namespace rondo::cli {

/// Once they are set, call `check_storage_flags`.
void add_storage_flags(Command& command, gnn::StorageOptions& options);
void check_storage_flags(const Command& command, const gnn::StorageOptions& options);

void add_graph_train(Command& command);

}  // namespace rondo::cli
