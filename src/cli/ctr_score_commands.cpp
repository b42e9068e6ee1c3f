#include "cli/common_flags.hpp"
#include "cli/ctr_flags.hpp"
#include "ctr/train/commands.hpp"

namespace rondo::cli {
namespace {

std::shared_ptr<ctr::ScoreOptions> add_scoring_flags(Command& command) {
  auto options = std::make_shared<ctr::ScoreOptions>();
  command.path("model-path", options->model_path, "A run's folder, a checkpoint or a frozen model")
      .is_required = true;
  command.paths("data-path", options->data_paths, "Raw rows").is_required = true;
  command.number("batch-size", options->batch_size, kBatchSizes, "Rows in a step, over all ranks");
  add_precision_flag(command, options->precision);
  add_reading_flags(command, options->read);
  return options;
}

}  // namespace

void add_ctr_test(Command& command) {
  const auto options = add_scoring_flags(command);
  add_per_host_flag(command, options->read);
  command.text(
      "group-column", options->group_column,
      "Also measure the AUC among rows that share this column, by name or by position from 1");
  command.output("summary", options->output_path, io::FileKind::summary,
                 "Write the loss, the AUC and more as JSON");
  run_on_cluster(command, {}, [options](const auto& cluster) {
    check_scores_output(cluster.world, options->output_path);
    ctr::test(cluster, *options);
  });
}

void add_ctr_infer(Command& command) {
  const auto options = add_scoring_flags(command);
  add_rows_output(command, options->output_path);
  command.text("id-column", options->id_column,
               "Print this column before each prediction, by name or by position from 1");
  command.toggle("with-id", options->prints_schema_id, "The same for the schema's id column");
  const auto check = [&command] {
    command.refuse_if(command.has("id-column"), "with-id", "with --id-column");
  };
  run_on_cluster(command, check, [options](const auto& cluster) {
    check_rows_output(cluster.world, options->output_path);
    ctr::infer(cluster, *options);
  });
}

}  // namespace rondo::cli
