#include "cli/common_flags.hpp"
#include "cli/ctr_flags.hpp"
#include "ctr/data/commands.hpp"
#include "table/schema_file.hpp"

namespace rondo::cli {

void add_ctr_preprocess(Command& command) {
  const auto options = std::make_shared<ctr::PreprocessOptions>();
  command.paths("data-path", options->data_paths, "Raw rows, or dac.tar.gz").is_required = true;
  command
      .output_folder(
          "output-dir", options->output_dir, [options] { return ctr::outputs_of(*options); },
          "For schema.toml, transform.h5, train.txt and valid.txt")
      .is_required = true;
  command.path("schema", options->schema_path,
               "An edited schema.toml (default: one is proposed from a sample)");
  command.text("label-column", options->label_column,
               "The label, by name or by position from 1, for the proposal");
  command.number("valid-share", options->valid_share, {0.0, 1.0},
                 "The share of rows to hold out: the last ones, unless the log is sorted by label");
  command.number("shards", options->shards, {1, 100'000},
                 "Also split the training rows into train-0.txt and so on");
  command.number("min-count", options->min_count, {1, table::kMaxMinCount},
                 "Rarer tokens share one embedding a field");
  const auto& rules = table::NumberEncoding::rules();
  command.choice("numeric-encoding", options->number_rule, {rules.begin(), rules.end()},
                 "How numbers are scaled or bucketed (default: minmax for Criteo's columns, "
                 "else quantiles)");
  command.toggle("overwrite", options->overwrite, "Replace the files of an earlier run");
  add_reading_flags(command, options->read);
  const auto check = [&command] {
    for (const char* name : {"label-column", "min-count", "numeric-encoding"}) {
      command.refuse_if(command.has("schema"), name, "with --schema, which settles that");
    }
  };
  run_on_cluster(command, check,
                 [options](const auto& cluster) { ctr::preprocess(cluster, *options); });
}

void add_ctr_generate(Command& command) {
  struct Options {
    ctr::SyntheticLog log;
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
  add_rows_output(command, options->output);
  run_on_cluster(command, {}, [options](const comm::Cluster& cluster) {
    check_rows_output(cluster.world, options->output);
    ctr::generate(cluster, options->log, options->rows, options->output);
  });
}

}  // namespace rondo::cli
