// Implements `rondo ctr test` and `rondo ctr infer`, which run a stored model over a log.
#include <cmath>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "ctr/data/open_log.hpp"
#include "ctr/train/commands.hpp"
#include "ctr/train/scoring.hpp"
#include "io/text_output.hpp"
#include "table/column_names.hpp"
#include "train/model_files.hpp"
#include "train/precision.hpp"
#include "train/summary.hpp"

namespace rondo::ctr {
namespace {

constexpr std::size_t kTestLogEvery = 100;

ClickModel load_model(const comm::Communicator& world, kernels::Device& device,
                      const ScoreOptions& options) {
  const Precision precision = train::choose_precision(world, device, options.precision);
  const auto file = train::open_model(world, options.model_path);
  return {world, *file, precision, device};
}

/// Returns the columns to write before each prediction.
std::vector<std::string> id_columns_of(const InferOptions& options, const table::Schema& schema) {
  if (!options.prints_schema_id) return options.id_columns;
  if (schema.id.empty())
    throw bad_input("--with-id: the model's schema has no id column; name one with --id-column");
  return {schema.id};
}

/// Returns what `test` prints. The TEST line comes last, and no other line has its words, since
/// scripts search for them.
std::string result_lines(std::size_t steps, const nn::Evaluation& result) {
  const auto& rises = result.diagnosis.importance;
  std::vector<std::pair<std::string, double>> columns(rises.begin(), rises.end());
  std::ranges::stable_sort(columns, std::greater(), [](const auto& entry) { return entry.second; });
  std::string text;
  for (const auto& [name, rise] : columns)
    text += fmt::format("IMPORTANCE --> {:+.5f} {}\n", rise, table::shown(name));
  if (result.counts.contains("groups")) {
    text += fmt::format("GROUPS --> count: {} scored: {} AUC: {:.4f}\n", result.counts.at("groups"),
                        result.counts.at("scored_groups"), result.scores.at("group_auc"));
  }
  return text + test_line(steps, result) + '\n';
}

}  // namespace

void test(const comm::Cluster& cluster, const TestOptions& options) {
  const Stopwatch watch;
  const comm::Communicator& world = cluster.world;
  const train::RankDevice device(world, options.device);
  ClickModel model = load_model(world, *device, options);
  ReadOptions read = options.read;
  if (!options.group_column.empty()) read.layout.carried_columns = {options.group_column};
  PhaseTimer timer;
  timer.enter("index");
  const ClickLog data = open_log(cluster, options.data_paths, model.transform, read);
  model.require_room_for(data, options.batch_size, /*trains=*/false);
  timer.enter("score");
  train::Summary summary{.examples = data.counts().rows};
  nn::Evaluation result =
      evaluate(model, data, {options.batch_size, kTestLogEvery}, &summary.steps);
  timer.stop();
  if (result.weight == 0) throw bad_input("{}: every weight is 0", data.name());
  if (!std::isfinite(result.loss)) throw failure("{}: the loss is not finite", data.name());
  if (options.wants_importance) add_importance(model, data, options.batch_size, result);
  for (const nn::Evaluation& target : result.targets) {
    if (target.scores.contains(target.metric) && !std::isnan(target.selection_score())) continue;
    log::warning("{}: label {} is missing or the same in all rows, so it has no score", data.name(),
                 quote(target.target_name));
  }
  if (result.targets.empty() && std::isnan(result.selection_score())) {
    log::warning("{}: all labels are alike, so there is no {}", data.name(),
                 result.metric == "auc" ? "AUC" : "R²");
  } else if (result.counts.contains("groups") && result.counts.at("scored_groups") == 0) {
    log::warning("{}: no group in column {} has both labels, so there is no AUC by group",
                 data.name(), quote(options.group_column));
  }

  if (!result.details.empty()) log::line(result.details);
  comm::on_root(world, [&] { io::write_text("-", result_lines(summary.steps, result)); });
  summary.phase_seconds = timer.totals();
  summary.counts = {{"skipped_rows", data.counts().bad_rows}};
  summary.names = {{"model", options.model_path}, {"data", data.name()}};
  summary.evaluation = result;
  summary.write(world, options.output_path, watch.seconds());
}

void infer(const comm::Cluster& cluster, const InferOptions& options) {
  const comm::Communicator& world = cluster.world;
  const train::RankDevice device(world, options.device);
  ClickModel model = load_model(world, *device, options);
  timeline::enter("score");
  ReadOptions read = options.read;
  read.layout.carried_columns = id_columns_of(options, model.transform.schema());
  if (!read.layout.carried_columns.empty() &&
      io::table_format_of(options.output_path) == io::TableFormat::npy)
    log::warning("{}: a .npy file holds the predictions without their ids",
                 options.output_path.string());
  read.numbers_bad_rows = true;
  const ClickLog data =
      open_log_in_order("infer", cluster, options.data_paths, model.transform, read);
  if (data.counts().blank_lines > 0)
    log::warning("empty lines are skipped, so the output has fewer lines than the input");
  model.require_room_for(data, options.batch_size, /*trains=*/false);
  write_predictions(model, data, {options.batch_size}, options.output_path);
}

}  // namespace rondo::ctr
