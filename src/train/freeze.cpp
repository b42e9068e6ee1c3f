#include "train/freeze.hpp"

#include "core/log.hpp"
#include "train/model_files.hpp"

namespace rondo::train {
namespace {

io::Path model_path(const FreezeOptions& options) { return options.output_dir / io::kFrozenName; }

io::Path onnx_path(const FreezeOptions& options) {
  return model_path(options).replace_extension(".onnx");
}

/// Returns whether to write model.onnx. An earlier export is always rewritten, so that a server
/// never loads one that is out of date.
bool writes_onnx(const FreezeOptions& options) {
  return options.wants_onnx || io::is_of_kind(onnx_path(options), io::FileKind::onnx);
}

std::vector<io::Output> outputs_of(const FreezeOptions& options) {
  std::vector<io::Output> outputs{{model_path(options), io::FileKind::model}};
  if (writes_onnx(options)) {
    outputs.push_back({onnx_path(options), io::FileKind::onnx});
    outputs.push_back({onnx_path(options) += ".data", io::FileKind::onnx_table});
  }
  return outputs;
}

}  // namespace

void declare(options::OptionSet& options, FreezeOptions& freeze) {
  options.path("model-input-dir", freeze.input, "A run's folder, or one checkpoint");
  options.output_folder(
      "model-output-dir", freeze.output_dir, [&] { return outputs_of(freeze); },
      "The folder for model.h5");
  if (freeze.export_onnx == nullptr) return;
  options.choice("format", freeze.wants_onnx, {{"h5", false}, {"onnx", true}},
                 "onnx also writes model.onnx");
}

void freeze_model(const FreezeOptions& options) {
  const bool has_onnx = writes_onnx(options);
  if (has_onnx && options.export_onnx == nullptr) {
    throw bad_input("{}: was exported from the model that this would replace; move it away",
                    onnx_path(options).string());
  }
  freeze(options.input, model_path(options), [&](io::ArraySource& model) {
    if (has_onnx) options.export_onnx(model, onnx_path(options));
  });
  log::info("wrote {}", model_path(options).string());
  if (has_onnx) log::info("wrote {}", onnx_path(options).string());
}

}  // namespace rondo::train
