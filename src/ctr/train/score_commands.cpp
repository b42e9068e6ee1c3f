#include <cmath>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "ctr/data/open_log.hpp"
#include "ctr/train/commands.hpp"
#include "ctr/train/scoring.hpp"
#include "io/text_output.hpp"
#include "train/model_files.hpp"
#include "train/precision.hpp"

namespace rondo::ctr {
namespace {

constexpr std::size_t kTestLogEvery = 100;

ClickModel load_model(const comm::Communicator& world, const ScoreOptions& options) {
  const Precision precision = train::choose_precision(world, options.precision);
  const auto file = train::open_model(world, options.model_path);
  return {world, *file, precision};
}

/// Empty if none is to be printed.
std::string id_column_of(const ScoreOptions& options, const table::Schema& schema) {
  if (!options.prints_schema_id) return options.id_column;
  if (schema.id.empty())
    throw bad_input("--with-id: the model's schema has no id column; name one with --id-column");
  return schema.id;
}

train::Summary summarize(const Evaluation& result, const ClickLog& data) {
  const train::Calibration& calibration = result.calibration;
  train::Summary summary{.steps = result.steps,
                         .examples = data.counts().rows,
                         .figures = {{"loss", result.loss},
                                     {"auc", result.auc},
                                     {"average_precision", result.average_precision},
                                     {"predicted_rate", calibration.predicted},
                                     {"observed_rate", calibration.observed},
                                     {"calibration_ratio", calibration.ratio()},
                                     {"expected_calibration_error", calibration.error}},
                         .counts = {{"skipped_rows", data.counts().bad_rows}},
                         .names = {{"data", data.name()}},
                         .diagnosis = result.diagnosis()};
  if (result.by_group) {
    summary.figures["group_auc"] = result.by_group->auc;
    summary.counts["groups"] = result.by_group->groups;
    summary.counts["scored_groups"] = result.by_group->scored_groups;
  }
  std::erase_if(summary.figures, [](const auto& figure) { return !std::isfinite(figure.second); });
  return summary;
}

std::string calibration_lines(const train::Calibration& calibration) {
  std::string text =
      fmt::format("{:<16}{:>8}{:>11}{:>10}\n", "P(click)", "share", "predicted", "observed");
  for (const train::CalibrationBin& bin : calibration.bins) {
    text += fmt::format("{:<16}{:>7.2f}%{:>11.4f}{:>10.4f}\n",
                        fmt::format("{} to {}", bin.from, bin.to),
                        100 * bin.weight / calibration.weight, bin.predicted, bin.observed);
  }
  return text +
         fmt::format("CALIBRATION --> predicted: {:.4f} observed: {:.4f} ratio: {:.4f} ece: {:.4f}",
                     calibration.predicted, calibration.observed, calibration.ratio(),
                     calibration.error);
}

/// The `TEST` line comes last, and no other has its words, since scripts look for those.
std::string result_lines(const Evaluation& result) {
  std::string text;
  if (result.by_group) {
    text += fmt::format("GROUPS --> count: {} scored: {} AUC: {:.4f}\n", result.by_group->groups,
                        result.by_group->scored_groups, result.by_group->auc);
  }
  return text + test_line(result) + '\n';
}

}  // namespace

void test(const comm::Cluster& cluster, const ScoreOptions& options) {
  const Stopwatch watch;
  const comm::Communicator& world = cluster.world;
  ClickModel model = load_model(world, options);
  ReadOptions read = options.read;
  read.layout.carried_column = options.group_column;
  PhaseTimer timer;
  timer.enter("index");
  const ClickLog data = open_log(cluster, options.data_paths, model.transform().schema(), read);
  timer.enter("score");
  const Evaluation result =
      evaluate(model, data, {options.batch_size, kTestLogEvery, !options.group_column.empty()});
  timer.stop();
  if (result.calibration.weight == 0) throw bad_input("{}: every weight is 0", data.name());
  if (!std::isfinite(result.loss)) throw failure("{}: the loss is not finite", data.name());
  if (std::isnan(result.auc)) {
    log::warning("{}: all labels are alike, so there is no AUC", data.name());
  } else if (result.by_group && result.by_group->scored_groups == 0) {
    log::warning("{}: no group in column {} has both labels, so there is no AUC by group",
                 data.name(), quote(options.group_column));
  }

  log::line(calibration_lines(result.calibration));
  comm::on_root(world, [&] { io::write_text("-", result_lines(result)); });
  train::Summary summary = summarize(result, data);
  summary.phase_seconds = timer.totals();
  summary.names["model"] = options.model_path;
  summary.write(world, options.output_path, watch.seconds());
}

void infer(const comm::Cluster& cluster, const ScoreOptions& options) {
  const comm::Communicator& world = cluster.world;
  ClickModel model = load_model(world, options);
  timeline::enter("score");
  ReadOptions read = options.read;
  read.layout.carried_column = id_column_of(options, model.transform().schema());
  read.numbers_bad_rows = true;
  const ClickLog data =
      open_log_in_order("infer", cluster, options.data_paths, model.transform().schema(), read);
  if (data.counts().blank_lines > 0) log::warning("empty lines get no line of output");

  std::optional<io::TextOutput> output;
  comm::on_root(world, [&] { output.emplace(options.output_path); });
  const SweepOptions sweep{.batch_size = options.batch_size,
                           .has_carried_cells = !read.layout.carried_column.empty()};
  write_predictions(model, data, sweep, [&](std::string_view text) { output.value().write(text); });
  comm::on_root(world, [&] { output.value().commit(); });
}

}  // namespace rondo::ctr
