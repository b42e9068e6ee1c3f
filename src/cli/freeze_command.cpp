// `ctr freeze` and `gnn freeze`, which differ only in that a click model can also go to ONNX.
#include "cli/common_flags.hpp"
#include "comm/collectives.hpp"
#include "core/log.hpp"
#include "ctr/model/onnx.hpp"
#include "train/model_files.hpp"

namespace rondo::cli {
namespace {

struct FreezeOptions {
  io::Path input = "models";
  io::Path output_dir = "infer_model";
  bool wants_onnx = false;

  io::Path model_path() const { return output_dir / io::kFrozenName; }
  io::Path onnx_path() const { return model_path().replace_extension(".onnx"); }
  /// An earlier export is written anew, so that a server never loads a model that is out of date.
  bool writes_onnx() const { return wants_onnx || io::is_of_kind(onnx_path(), io::FileKind::onnx); }
};

std::vector<io::Output> outputs_of(const FreezeOptions& options) {
  std::vector<io::Output> outputs{{options.model_path(), io::FileKind::model}};
  if (options.writes_onnx()) {
    outputs.push_back({options.onnx_path(), io::FileKind::onnx});
    outputs.push_back({options.onnx_path() += ".data", io::FileKind::onnx_table});
  }
  return outputs;
}

void freeze(const FreezeOptions& options, bool has_onnx_form) {
  const bool writes_onnx = options.writes_onnx();
  if (writes_onnx && !has_onnx_form) {
    throw bad_input("{}: belongs to the model that this would replace; move it away",
                    options.onnx_path().string());
  }
  train::freeze(options.input, options.model_path(), [&](io::ArraySource& model) {
    if (writes_onnx) ctr::export_onnx(model, options.onnx_path());
  });
  log::info("wrote {}", options.model_path().string());
  if (writes_onnx) log::info("wrote {}", options.onnx_path().string());
}

}  // namespace

void add_freeze(Commands& commands, const std::string& group) {
  Command& command = commands.emplace_back(group, "freeze", "Keep only what prediction needs");
  const auto options = std::make_shared<FreezeOptions>();
  const bool has_onnx_form = group == "ctr";
  command.path("model-input-dir", options->input, "A run's folder, or one checkpoint");
  command.output_folder(
      "model-output-dir", options->output_dir, [options] { return outputs_of(*options); },
      "The folder for model.h5");
  if (has_onnx_form) {
    command.choice("format", options->wants_onnx, {{"h5", false}, {"onnx", true}},
                   "onnx also writes model.onnx");
  }
  command.action = [options, has_onnx_form](const comm::Communicator& world) {
    comm::on_root(world, [&] { freeze(*options, has_onnx_form); });
  };
}

}  // namespace rondo::cli
