// Writes a model into another folder, as the command that made it would have: a frozen model alone,
// or a run's checkpoint with its settings, schema and logs. The run's other checkpoints stay
// behind.
#pragma once

#include "options/option_set.hpp"

namespace rondo::binding {

struct CopyOptions {
  io::Path model_path;
  io::Path output_dir;
  bool overwrite = false;
};

void declare(options::OptionSet& options, CopyOptions& copy);

/// Does nothing if the folder holds this model already. Another model there stays until the copy
/// is complete.
void copy_model(const CopyOptions& options);

}  // namespace rondo::binding
