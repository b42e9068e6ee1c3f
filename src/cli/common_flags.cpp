#include "common_flags.hpp"

#include <limits>

#include "rondo/core/error.hpp"
#include "rondo/core/log.hpp"
#include "rondo/train/model_files.hpp"

namespace rondo::cli {

void run_on_cluster(Command& command, std::function<void()> check,
                    std::function<void(const comm::Cluster&)> work) {
  const auto options = std::make_shared<comm::ClusterOptions>();
  command
      .number("threads", options->threads, {1, 1024},
              "Threads in a rank (default: its share of the cores)")
      .is_local = true;
  command.number("ranks-per-host", options->ranks_per_host, {1, 1 << 20},
                 "For trials: treat each N consecutive ranks as a host");
  command.number("timeout", options->limits.timeout_seconds, {0.1, 1e9},
                 "Seconds to wait for another rank before giving up");
  command.action = [options, check = std::move(check),
                    work = std::move(work)](const comm::Communicator& world) {
    if (check) check();
    work(comm::Cluster::join(world, *options));
  };
}

void add_precision_flag(Command& command, std::optional<Precision>& precision) {
  command.choice("precision", precision,
                 {{"auto", std::nullopt}, {"fp32", Precision::fp32}, {"bf16", Precision::bf16}},
                 "Of the matrix products; auto is bf16 where that is faster");
}

void add_training_flags(Command& command, train::Options& options) {
  using kernels::Optimizer;
  command.path("model-output-dir", options.output_dir, "The run's folder");
  command.number("batch-size", options.batch_size, kBatchSizes,
                 "Examples in a step, over all ranks");
  command.number("num-passes", options.passes, {1, 1'000'000}, "Passes over the data");
  command.number("max-steps", options.max_steps, {1, kMaxCount},
                 "Stop after this step; alone, it takes as many passes as it needs");
  command.number("patience", options.patience, {0, 1'000'000},
                 "Stop after so many passes without a better validation score; 0 never stops");
  command.toggle("no-eval", options.skips_validation, "Skip validation");
  command.choice("optimizer", options.optimizer,
                 {{"adam", Optimizer::adam}, {"sgd", Optimizer::sgd}}, "The update rule");
  command.number("learning-rate", options.learning_rate, {0.0, 3e38}, "The optimiser's rate");
  command.number("seed", options.seed, {0, std::numeric_limits<std::int64_t>::max()},
                 "Of the first weights, the order of the data and all other draws");
  add_precision_flag(command, options.precision);
  command.number("checkpoint-every", options.checkpoint_every, {1, kMaxCount},
                 "Also save after every N steps");
  command.number("log-every", options.log_every, {1, kMaxCount}, "Steps between log lines");
  command.toggle("resume", options.resume,
                 "Continue from the newest checkpoint, or start afresh if there is none");
  command.toggle("overwrite", options.overwrite, "Delete the checkpoints of an earlier run");
}

void settle_training_flags(const Command& command, train::Options& options,
                           bool has_validation_data) {
  if (options.resume && options.overwrite) throw bad_input("choose --resume or --overwrite");
  command.refuse_if(!has_validation_data || options.skips_validation, "patience",
                    "without validation");
  if (command.has("max-steps") && !command.has("num-passes")) {
    options.passes = 0;
    if (!command.has("patience")) options.patience = 0;
  }
  options.settings_text = command.to_toml();
}

void add_freeze(Commands& commands, const std::string& group) {
  struct Options {
    io::Path input = "models";
    io::Path output_dir = "infer_model";
  };
  Command& command = commands.emplace_back(group, "freeze", "Keep only what prediction needs");
  const auto options = std::make_shared<Options>();
  command.path("model-input-dir", options->input, "A run's folder, or one checkpoint");
  command.path("model-output-dir", options->output_dir, "The folder for model.h5");
  command.action = [options](const comm::Communicator& world) {
    log::info("wrote {}", train::freeze(world, options->input, options->output_dir).string());
  };
}

}  // namespace rondo::cli
