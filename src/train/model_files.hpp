// Finds and describes the files of trained models, for every task.
#pragma once

#include "train/root_file.hpp"

namespace rondo::train {

/// Collective. Opens a checkpoint, a frozen model, or the folder of either. For a run's folder, it
/// opens the best checkpoint, or the newest if the run had no validation data.
std::unique_ptr<RootReader> open_model(const comm::Communicator& comm, const io::Path& path);

/// Does the same in a single process.
std::unique_ptr<io::ArrayFileReader> open_model_file(const io::Path& path);

/// Verifies an array file, or each one in a folder, and returns a listing of its contents.
std::string inspect(const io::Path& path);

}  // namespace rondo::train
