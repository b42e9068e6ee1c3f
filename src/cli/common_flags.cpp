#include "cli/common_flags.hpp"

#include <limits>

#include "cli/command_line.hpp"
#include "core/error.hpp"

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
                 "Seconds to wait for a rank that is alive but busy");
  command.number("watchdog", options->watchdog_seconds, {1.0, 1e9},
                 "Seconds after which a silent rank counts as lost");
  command.action = [options, check = std::move(check),
                    work = std::move(work)](const comm::Communicator& world) {
    if (check) check();
    work(comm::Cluster::join(world, *options));
  };
}

void add_precision_flag(Command& command, std::optional<Precision>& precision) {
  command.choice("precision", precision,
                 {{"auto", std::nullopt}, {"fp32", Precision::fp32}, {"bf16", Precision::bf16}},
                 "Of the matrix products; auto is bf16 for a large job, where that is faster");
}

void add_reduce_flags(Command& command, comm::ReduceOptions& options) {
  using comm::Algorithm;
  command.choice("all-reduce", options.algorithm,
                 {{"auto", Algorithm::automatic},
                  {"ring", Algorithm::ring},
                  {"halving", Algorithm::halving},
                  {"doubling", Algorithm::doubling},
                  {"mpi", Algorithm::library}},
                 "auto uses shared memory in a host; the others send messages between all ranks");
  command.choice("wire", options.wire, {{"fp32", Precision::fp32}, {"bf16", Precision::bf16}},
                 "The precision in which partial sums travel");
}

void check_reduce_flags(const Command& command, const comm::ReduceOptions& options) {
  using comm::Algorithm;
  const bool sends_fp32 =
      options.algorithm == Algorithm::doubling || options.algorithm == Algorithm::library;
  command.refuse_if(sends_fp32 && options.wire == Precision::bf16, "wire",
                    "with this --all-reduce");
}

void add_training_flags(Command& command, train::Options& options) {
  using kernels::Optimizer;
  command.path("model-output-dir", options.output_dir, "The run's folder");
  command.number("batch-size", options.batch_size, kBatchSizes,
                 "Examples in a step, over all ranks");
  command.number("num-passes", options.passes, {1, 1'000'000}, "Passes over the data");
  command.number("max-steps", options.max_steps, {1, kMaxCount},
                 "Stop after this step; alone, it takes as many passes as it needs");
  command.number("max-seconds", options.max_seconds, {0.001, 1e9},
                 "Save and exit with code 75 after so much wall time, as on SIGUSR1");
  command.number("patience", options.patience, {0, 1'000'000},
                 "Stop after so many passes without a better validation score; 0 never stops");
  command.toggle("no-eval", options.skips_validation, "Skip validation");
  command.choice(
      "optimizer", options.optimizer,
      {{"adam", Optimizer::adam}, {"adagrad", Optimizer::adagrad}, {"sgd", Optimizer::sgd}},
      "The update rule");
  command.number("learning-rate", options.learning_rate, {0.0, 3e38}, "The optimiser's rate");
  command.number("warmup-steps", options.warmup_steps, {1, kMaxCount},
                 "The rate rises in a line over so many steps");
  command.number("plateau-factor", options.plateau_factor, {1e-6, 1.0},
                 "Multiplies the rate after each pass without a better validation score");
  command.number("clip-norm", options.clip_norm, {1e-9, 1e30},
                 "Scale a step's gradients down to this norm");
  command.number("seed", options.seed, {0, std::numeric_limits<std::int64_t>::max()},
                 "Of the first weights, the order of the data and all other draws");
  add_precision_flag(command, options.precision);
  add_reduce_flags(command, options.reduce);
  add_site_flags(command, options);
  command.number("checkpoint-every", options.checkpoint_every, {1, kMaxCount},
                 "Also save after every N steps");
  command.number("checkpoint-seconds", options.checkpoint_seconds, {0.001, 1e9},
                 "Also save once the last checkpoint is so old");
  command.number("keep-checkpoints", options.checkpoints_kept, {1, 1'000'000},
                 "How many of the newest to keep, besides the best pass");
  command.number("log-every", options.log_every, {1, kMaxCount}, "Steps between log lines");
  command.toggle("resume", options.resume,
                 "Continue from the newest checkpoint, or start afresh if there is none");
  command.toggle("overwrite", options.overwrite,
                 "Replace an earlier run, once this one has saved a checkpoint");
  command.output("summary", options.summary_path, io::FileKind::summary,
                 "Write the run's figures as JSON");
  command.output("trace", options.trace_path, io::FileKind::trace,
                 "Write a timeline of all ranks, for Perfetto");
  command.can_stop_early = true;
}

void settle_training_flags(const Command& command, train::Options& options) {
  if (options.resume && options.overwrite) throw bad_input("choose --resume or --overwrite");
  check_reduce_flags(command, options.reduce);
  settle_site_flags(command, options);
  for (const char* name : {"patience", "plateau-factor"})
    command.refuse_if(options.skips_validation, name, "without validation");
  options.has_set_length = command.has("num-passes") || command.has("max-steps");
  options.may_hold_out =
      !options.skips_validation &&
      (!options.has_set_length || command.has("patience") || command.has("plateau-factor"));
  if (command.has("max-steps") && !command.has("num-passes")) {
    options.passes = 0;
    if (!command.has("patience")) options.patience = 0;
  }
  options.settings_text = command.to_toml();
  options.flags = command.stored_values();
  options.version = version();
}

}  // namespace rondo::cli
