#include <limits>

#include "cli/common_flags.hpp"
#include "cli/ctr_flags.hpp"
#include "core/error.hpp"
#include "ctr/train/commands.hpp"

namespace rondo::cli {
namespace {

void add_model_flags(Command& command, ctr::TrainOptions& options) {
  constexpr double largest = std::numeric_limits<float>::max();
  command.choice("model", options.model.name, names_in(ctr::models()), "The network");
  command.number("embedding-size", options.model.embedding_size, {1, nn::kMaxEmbeddingSize},
                 "The width of a token's embedding");
  command.numbers("hidden", options.model.hidden, {1, nn::kMaxLayerWidth},
                  "The widths of the hidden layers");
  command.toggle("batch-norm", options.model.batch_norm,
                 "Normalise each hidden layer over the whole batch");
  command.number("cross-layers", options.model.cross_layers, {1, nn::kMaxLayers},
                 "dcnv2: the number of cross layers");
  command.numbers(
      "bottom", options.model.bottom, {1, nn::kMaxLayerWidth},
      "dlrm: the widths of the layers for the numbers, before one as wide as an embedding");
  command.path("warm-start", options.warm_start_path,
               "Start from this model's weights; --transform then adds its new tokens");
  command.path("transform", options.transform_path,
               "transform.h5 from preprocess; without it, tokens are hashed");
  command.number("sparse-feature-dim", options.table_rows, {1, table::kMaxTableRows},
                 "The rows of the table that tokens are hashed into");
  command.numbers("numeric-min", options.numeric_min, {-largest, largest},
                  "With --numeric-max: scale numbers by these ranges, not by log(1+x)");
  command.numbers("numeric-max", options.numeric_max, {-largest, largest}, "See --numeric-min");
}

void add_click_training_flags(Command& command, ctr::TrainingOptions& training) {
  command.number("dropout", training.dropout, {0.0, 0.99},
                 "The share of each hidden layer to drop");
  command.number("embedding-deviation", training.embedding_deviation, {0.0, 1e3},
                 "The standard deviation of the table's first values");
  command.number("embedding-l2", training.table.decay, {0.0, 1e6},
                 "So much of each updated row is added to its gradient");
  command.choice("table-update", training.table.covers_all_rows,
                 {{"touched", false}, {"whole", true}},
                 "The rows that a step updates: those that it uses, or all");
}

void check_model_flags(const Command& command, ctr::TrainOptions& options) {
  const bool is_warm = command.has("warm-start");
  const auto settings = options.model.settings();
  const std::string with_model = "with --model " + options.model.name;
  for (const char* name :
       {"model", "embedding-size", "hidden", "batch-norm", "cross-layers", "bottom"}) {
    command.refuse_if(!is_warm && !settings.contains(name), name, with_model);
    if (command.has(name)) options.stated_settings.emplace_back(name);
  }
  if (std::max(options.model.hidden.size(), options.model.bottom.size()) > nn::kMaxLayers) {
    throw bad_input("--hidden and --bottom take at most {} layers", nn::kMaxLayers);
  }
  command.refuse_if(!settings.contains("hidden"), "dropout", with_model);
  for (const char* name : {"sparse-feature-dim", "numeric-min", "numeric-max"}) {
    command.refuse_if(command.has("transform"), name, "with --transform, which fixes the encoding");
    command.refuse_if(is_warm, name, "with --warm-start, whose model has its encoding");
  }
  command.refuse_if(is_warm, "embedding-deviation", "with --warm-start");
  if (options.training.table.covers_all_rows && options.loop.link.has_local_steps()) {
    throw bad_input(
        "--table-update whole changes every row, which --sync-every and --wan auto do not "
        "exchange");
  }
}

void check_train_flags(const Command& command, ctr::TrainOptions& options) {
  for (const char* name : {"valid-data-path", "warm-start"}) {
    if (options.train_paths.empty() && command.has(name))
      throw bad_input("--{} needs --train-data-path", name);
  }
  check_model_flags(command, options);
  for (const char* name :
       {"per-host-files", "per-site-files", "skip-bad-rows", "ignore-columns", "missing-values"}) {
    command.refuse_if(options.train_paths.empty(), name, "without --train-data-path");
  }
  command.refuse_if(!names_sites(command), "per-site-files", "without sites");
  command.refuse_if(options.read.files.per_host, "per-site-files", "with --per-host-files");
  command.refuse_if(options.keeps_order, "shuffle-window", "with --no-shuffle");
  settle_training_flags(command, options.loop);
}

}  // namespace

void add_ctr_train(Command& command) {
  const auto options = std::make_shared<ctr::TrainOptions>();
  command.paths("train-data-path", options->train_paths,
                "Labelled rows; {rank}, {host} or {site} names the own file of each "
                "(default: a built-in synthetic log)");
  command.paths("valid-data-path", options->valid_paths,
                "Rows to choose the best pass by (default: a tenth of the training rows, unless "
                "the run has a set length)");
  add_model_flags(command, *options);
  add_click_training_flags(command, options->training);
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

}  // namespace rondo::cli
