// Trained models on disk, whatever their task: finding, freezing and describing them.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "train/root_file.hpp"

namespace rondo::train {

/// Collective. `path` is a checkpoint or a frozen model, a frozen model's folder, or a run's
/// folder, which stands for its best checkpoint, or for its newest if it had no validation data.
std::unique_ptr<RootReader> open_model(const comm::Communicator& comm, const io::Path& path);

/// Copies the model that `input` names to the file `output`, without what only training needs.
/// `also_export` gets the model before `output` is replaced, which it may prevent by throwing.
void freeze(const io::Path& input, const io::Path& output,
            const std::function<void(io::ArraySource&)>& also_export);

/// Verifies one of Rondo's files, or each in a folder, and says what it holds.
std::string inspect(const io::Path& path);

}  // namespace rondo::train
