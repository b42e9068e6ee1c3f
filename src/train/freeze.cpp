#include "train/freeze.hpp"

#include <nlohmann/json.hpp>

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

void copy_model(io::ArraySource& model, io::ArraySink& frozen) {
  frozen.metadata() = model.metadata();
  frozen.metadata().erase("training");
  for (const auto& [name, shape] : model.arrays()) {
    if (name.starts_with("optimizer/") || name.starts_with("training/")) continue;
    frozen.begin(name, shape);
    model.for_each_chunk(name, [&](std::size_t, auto rows) { frozen.append(rows); });
  }
}

}  // namespace

void declare(options::OptionSet& options, FreezeOptions& freeze) {
  options.path("model-input-dir", freeze.input, "A run's folder, or one checkpoint");
  options.output_folder(
      "model-output-dir", freeze.output_dir, [&] { return outputs_of(freeze); },
      "The folder for model.h5");
  if (freeze.quantize != nullptr) {
    options.choice("quantize", freeze.wants_int8, {{"none", false}, {"int8", true}},
                   "int8 stores the embedding table in one byte a value");
  }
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
  const std::unique_ptr<io::ArraySource> stored = open_model_file(options.input);
  log::info("using {}", stored->origin());
  stored->visit_section("model", [](const io::Json&) {});  // This throws unless it holds a model.
  if (options.wants_int8 && exists(model_path(options)) &&
      equivalent(model_path(options), stored->origin())) {
    throw bad_input(
        "{}: --quantize would replace the model that it reads; name another --model-output-dir",
        stored->origin());
  }
  const auto view = options.wants_int8 ? options.quantize(*stored) : nullptr;
  io::ArraySource& model = view ? *view : *stored;

  // An export that throws leaves the earlier model in place.
  io::ArrayFileWriter frozen(model_path(options), io::kModelFormat);
  copy_model(model, frozen);
  frozen.close();
  if (has_onnx) options.export_onnx(model, onnx_path(options));
  frozen.commit();
  log::info("wrote {}", model_path(options).string());
  if (has_onnx) log::info("wrote {}", onnx_path(options).string());
}

}  // namespace rondo::train
