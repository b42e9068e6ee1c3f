#include <limits>

#include "rondo/core/error.hpp"
#include "rondo/ctr/commands.hpp"

#include "common_flags.hpp"

namespace rondo::cli {
namespace {

void add_reading_flags(Command& command, ctr::ReadOptions& options) {
  command.toggle("skip-bad-rows", options.skips_bad_rows,
                 "Count malformed rows instead of stopping");
  command.words("ignore-columns", options.layout.ignored_columns,
                "Columns to leave out, by name or by position from 1");
  command.words("missing-values", options.layout.missing_values,
                "Cells that count as empty, such as NA");
  command
      .path("scratch-dir", options.files.scratch_dir,
            "For unpacked input and other temporary files (default: $TMPDIR or /tmp)")
      .is_local = true;
}

void add_per_host_flag(Command& command, ctr::ReadOptions& options) {
  command.toggle("per-host-files", options.files.per_host,
                 "Each host holds its own part of the data under the same file names");
}

void add_preprocess(Command& command) {
  using Rule = clicks::NumberEncoding::Rule;
  const auto options = std::make_shared<ctr::PreprocessOptions>();
  command.paths("data-path", options->data_paths, "Raw rows, or dac.tar.gz").is_required = true;
  command.path("output-dir", options->output_dir, "For transform.h5, train.txt and valid.txt")
      .is_required = true;
  command.number("valid-share", options->valid_share, {0.0, 1.0},
                 "The share of rows, from the end, to hold out");
  command.number("shards", options->shards, {1, 100'000},
                 "Also split the training rows into train-0.txt and so on");
  command.number("min-count", options->min_count, {1, 1'000'000'000},
                 "Rarer tokens share one embedding a field");
  command.choice("numeric-encoding", options->number_rule,
                 {{"minmax", Rule::minmax}, {"log1p", Rule::log1p}}, "How numbers are scaled");
  command.toggle("overwrite", options->overwrite, "Replace the files of an earlier run");
  add_reading_flags(command, options->read);
  run_on_cluster(command, {},
                 [options](const auto& cluster) { ctr::preprocess(cluster, *options); });
}

void add_model_flags(Command& command, ctr::TrainOptions& options) {
  constexpr double largest = std::numeric_limits<float>::max();
  std::map<std::string, std::string> models;
  for (const std::string& name : clicks::model_names()) models[name] = name;
  command.choice("model", options.model.name, models, "The network");
  command.number("embedding-size", options.model.embedding_size, {1, clicks::kMaxEmbeddingSize},
                 "The width of a token's embedding");
  command.numbers("hidden", options.model.hidden, {1, clicks::kMaxLayerWidth},
                  "The widths of the hidden layers");
  command.path("transform", options.transform_path,
               "transform.h5 from preprocess; without it, tokens are hashed");
  command.number("sparse-feature-dim", options.table_rows, {1, clicks::kMaxTableRows},
                 "The rows of the table that tokens are hashed into");
  command.numbers("numeric-min", options.numeric_min, {-largest, largest},
                  "With --numeric-max: scale numbers by these ranges, not by log(1+x)");
  command.numbers("numeric-max", options.numeric_max, {-largest, largest}, "See --numeric-min");
}

void check_train_flags(const Command& command, ctr::TrainOptions& options) {
  if (options.train_paths.empty() && !options.valid_paths.empty()) {
    throw bad_input("--valid-data-path needs --train-data-path");
  }
  if (options.model.hidden.size() > clicks::kMaxLayers) {
    throw bad_input("--hidden takes at most {} layers", clicks::kMaxLayers);
  }
  for (const char* name : {"sparse-feature-dim", "numeric-min", "numeric-max"}) {
    command.refuse_if(command.has("transform"), name, "with --transform, which fixes the encoding");
  }
  for (const char* name :
       {"per-host-files", "per-site-files", "skip-bad-rows", "ignore-columns", "missing-values"}) {
    command.refuse_if(options.train_paths.empty(), name, "without --train-data-path");
  }
  command.refuse_if(!names_sites(command), "per-site-files", "without sites");
  command.refuse_if(options.read.files.per_host, "per-site-files", "with --per-host-files");
  command.refuse_if(options.keeps_order, "shuffle-window", "with --no-shuffle");
  const bool has_validation_data = options.train_paths.empty() || !options.valid_paths.empty();
  settle_training_flags(command, options.loop, has_validation_data);
}

void add_train(Command& command) {
  const auto options = std::make_shared<ctr::TrainOptions>();
  command.paths("train-data-path", options->train_paths,
                "Labelled rows; {rank}, {host} or {site} names the own file of each "
                "(default: a built-in synthetic log)");
  command.paths("valid-data-path", options->valid_paths, "Rows to choose the best pass by");
  add_model_flags(command, *options);
  add_training_flags(command, options->loop);
  command.number("shuffle-window", options->shuffle_window, {1, 1U << 30U},
                 "Rows shuffled in memory at a time, over all ranks");
  command.toggle("no-shuffle", options->keeps_order, "Train in the order of the files");
  add_reading_flags(command, options->read);
  add_per_host_flag(command, options->read);
  command.toggle("per-site-files", options->read.files.per_site, "The same for each site");
  run_on_cluster(
      command, [&command, options] { check_train_flags(command, *options); },
      [options](const auto& cluster) { ctr::train(cluster, *options); });
}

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

void add_test(Command& command) {
  const auto options = add_scoring_flags(command);
  add_per_host_flag(command, options->read);
  command.path("summary", options->output_path, "Write the loss, the AUC and more as JSON");
  run_on_cluster(command, {}, [options](const auto& cluster) { ctr::test(cluster, *options); });
}

void add_infer(Command& command) {
  const auto options = add_scoring_flags(command);
  command.path("output", options->output_path, "Where to write (default: standard output)");
  run_on_cluster(command, {}, [options](const auto& cluster) { ctr::infer(cluster, *options); });
}

void add_generate(Command& command) {
  struct Options {
    clicks::SyntheticLog log;
    std::size_t rows = 100'000;
    io::Path output;
  };
  const auto options = std::make_shared<Options>();
  command.number("rows", options->rows, {1, kMaxCount}, "How many to write");
  command.number("seed", options->log.seed, {0, kMaxCount},
                 "Other seeds give other rows of one model");
  command.number("max-tokens", options->log.max_tokens, {1, kMaxCount},
                 "The most distinct tokens in a field (default: as many as Criteo has)");
  command.toggle("no-labels", options->log.omits_labels, "Leave out the first column");
  command.path("output", options->output, "Where to write (default: standard output)");
  run_on_cluster(command, {}, [options](const comm::Cluster& cluster) {
    ctr::generate(cluster, options->log, options->rows, options->output);
  });
}

}  // namespace

void add_ctr_commands(Commands& commands) {
  add_preprocess(
      commands.emplace_back("ctr", "preprocess", "Split a log, and fit a transform to it"));
  add_train(commands.emplace_back("ctr", "train", "Train a model"));
  add_test(commands.emplace_back("ctr", "test", "Measure a model's loss and AUC"));
  add_freeze(commands, "ctr");
  add_infer(commands.emplace_back("ctr", "infer", "Print P(no click) and P(click) for each row"));
  add_generate(commands.emplace_back("ctr", "generate", "Write a synthetic log in Criteo's form"));
}

}  // namespace rondo::cli
