
#include "cli/common_flags.hpp"
#include "cli/ctr_flags.hpp"
#include "ctr/train/commands.hpp"

namespace rondo::cli {

void add_ctr_encode(Command& command) {
  const auto options = std::make_shared<ctr::EncodeOptions>();
  command.path("model-path", options->model_path, "A run's folder, a checkpoint or a frozen model")
      .is_required = true;
  command.paths("data-path", options->data_paths, "Raw rows").is_required = true;
  command
      .output_folder(
          "output-dir", options->output_dir, [options] { return ctr::outputs_of(*options); },
          "For ids.npy and floats.npy")
      .is_required = true;
  add_reading_flags(command, options->read);
  run_on_cluster(command, {}, [options](const auto& cluster) { ctr::encode(cluster, *options); });
}

}  // namespace rondo::cli
