#include "cli/common_flags.hpp"
#include "cli/ctr_flags.hpp"

namespace rondo::cli {

void add_reading_flags(Command& command, ctr::ReadOptions& options) {
  command.toggle("skip-bad-rows", options.skips_bad_rows,
                 "Count malformed rows instead of stopping");
  command.words("ignore-columns", options.layout.ignored_columns,
                "Columns to leave out, by name or by position from 1");
  command.words("missing-values", options.missing_values, "Cells that count as empty, such as NA");
  command
      .path("scratch-dir", options.files.scratch_dir,
            "For unpacked input and other temporary files (default: $TMPDIR or /tmp)")
      .is_local = true;
}

void add_per_host_flag(Command& command, ctr::ReadOptions& options) {
  command.toggle("per-host-files", options.files.per_host,
                 "Each host holds its own part of the data under the same file names");
}

void add_ctr_commands(Commands& commands) {
  add_ctr_preprocess(
      commands.emplace_back("ctr", "preprocess", "Split a log, and fit a transform to it"));
  add_ctr_train(commands.emplace_back("ctr", "train", "Train a model"));
  add_ctr_test(commands.emplace_back("ctr", "test", "Measure a model's loss and AUC"));
  add_freeze(commands, "ctr");
  add_ctr_infer(
      commands.emplace_back("ctr", "infer", "Print P(no click) and P(click) for each row"));
  add_ctr_encode(commands.emplace_back("ctr", "encode", "Turn rows into the input of model.onnx"));
  add_ctr_generate(
      commands.emplace_back("ctr", "generate", "Write a synthetic log in Criteo's form"));
}

}  // namespace rondo::cli
