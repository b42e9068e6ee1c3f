// Finds, freezes and describes the files of trained models, for every task.
#pragma once

#include "train/root_file.hpp"

namespace rondo::train {

/// Collective. Opens a checkpoint, a frozen model, or the folder of either. For a run's folder, it
/// opens the best checkpoint, or the newest if the run had no validation data.
std::unique_ptr<RootReader> open_model(const comm::Communicator& comm, const io::Path& path);

/// Copies the model at `input`, which is found as in `open_model`, to the file `output`, without
/// the optimiser's and the training loop's state. It calls `also_export` with the model before
/// `output` is replaced, so an export that throws leaves the earlier file in place.
void freeze(const io::Path& input, const io::Path& output,
            const std::function<void(io::ArraySource&)>& also_export);

/// Verifies an array file, or each one in a folder, and returns a listing of its contents.
std::string inspect(const io::Path& path);

}  // namespace rondo::train
