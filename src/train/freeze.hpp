// Implements `rondo ctr freeze` and `rondo gnn freeze`, which copy a model out of a checkpoint,
// without the optimiser's state and all else that only training needs.
#pragma once

#include <memory>

#include "io/arrays.hpp"
#include "options/option_set.hpp"

namespace rondo::train {

struct FreezeOptions {
  /// Writes a model as ONNX. It is null for a task whose models have no such form.
  void (*export_onnx)(io::ArraySource& model, const io::Path& path) = nullptr;
  /// Returns a view of a model with its table in 8 bits. It is null for a task that has none.
  std::unique_ptr<io::ArraySource> (*quantize)(io::ArraySource& model) = nullptr;
  io::Path input = "models";
  io::Path output_dir = "infer_model";
  bool wants_onnx = false;
  bool wants_int8 = false;
};

void declare(options::OptionSet& options, FreezeOptions& freeze);
void freeze_model(const FreezeOptions& options);

}  // namespace rondo::train
