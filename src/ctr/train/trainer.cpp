#include "ctr/train/trainer.hpp"

#include "core/error.hpp"
#include "core/log.hpp"
#include "ctr/train/click_task.hpp"
#include "ctr/train/model_choice.hpp"
#include "ctr/train/recipe.hpp"
#include "ctr/train/training_data.hpp"
#include "train/precision.hpp"

namespace rondo::ctr {
namespace {

/// With fewer training rows, `--precision auto` takes fp32, and `--wan auto` no local steps.
constexpr std::size_t kRowsOfLargeJob = 100'000;

/// Throws if a forgotten --train-data-path would replace a real model with a synthetic one.
void refuse_to_replace_real_run(const train::Job& job, const ClickTask& task,
                                const TrainOptions& options) {
  if (!options.train_paths.empty() || !options.loop.overwrite || !job.earlier_run()) return;
  const auto data = job.earlier_run()->find(train::kTrainingData);
  if (data != job.earlier_run()->end() && data->second == task.fixed_settings().at(data->first))
    return;
  throw bad_input(
      "{}: without --train-data-path, --overwrite would replace this run by one on synthetic rows",
      options.loop.output_dir.string());
}

}  // namespace

train::Result Trainer::train(const comm::Cluster& cluster) {
  options::OptionSet& declared = options();
  TrainOptions& options = values_;
  train::Job job(cluster, options.loop, declared);
  train::RankDevice device(cluster.world, options.loop.device);
  device.connect(options.loop.reduce);
  const comm::Sites& sites = job.sites();
  const comm::Communicator& world = sites.here.world;

  std::optional<WarmStart> start;
  std::optional<ModelSpec> given = own_network(job, options, declared);
  if (!options.warm_start_path.empty()) {
    given = start.emplace(cluster.world, options, declared).spec();
    options.model = given->options;
  }
  train::require_same_start(job, start ? &start->file() : nullptr, options.loop.output_dir);
  TrainingData data = prepare_data(job, options, declared, start ? &start->transform() : nullptr);
  if (start) start->match_rows(data.transform);
  const RowCounts all_rows = count_over_sites(data.training, sites);
  if (sites.are_separate_jobs && !data.training.is_at_all_sites() &&
      all_rows.hash_sum == sites.count() * data.training.counts().hash_sum)
    log::warning(
        "all sites have the same rows, so each pass trains on them {} times; give each site its "
        "own",
        sites.count());
  // The defaults for a small table need the same weights at all sites, and its steps are few.
  if (sites.are_separate_jobs && options.loop.link.is_automatic && !options.loop.link.is_nesterov &&
      all_rows.rows < kRowsOfLargeJob && !data.transform.schema().is_criteo()) {
    options.loop.link = {};
    log::info("the table is small; choosing {}", options.loop.link.describe());
  }
  apply_recipe(declared, options, data.transform, given, all_rows.rows,
               data.validation.has_value());
  if (options.token_dropout > 0 && data.transform.record().token_counts.empty()) {
    throw bad_input(
        "--token-dropout needs the tokens' counts, which hashed tokens and the transforms of Rondo "
        "0.1.0 lack; leave the flag out, or fit a new transform with `rondo ctr preprocess`");
  }
  ModelSpec spec = given ? *std::move(given) : builtin_model(options.model, data.transform);
  set_targets(spec, options, data.transform);
  const auto has_dropout = [](const nn::OpSpec& op) { return op.attributes.contains("dropout"); };
  if (options.dropout > 0 && std::ranges::none_of(spec.operations, has_dropout))
    throw bad_input("--dropout has no effect on {}", spec.options.name == ModelOptions::kOwnNetwork
                                                         ? "this network"
                                                         : spec.options.name);

  timeline::enter("prepare");
  const Precision precision = train::choose_precision(
      cluster.world, *device, options.loop.precision,
      data.training.counts().rows < kRowsOfLargeJob ? train::JobSize::small
                                                    : train::JobSize::large);
  const Random random(options.loop.seed);
  ClickModel model(
      world, {std::move(spec), std::move(data.transform), precision, options.dropout, *device},
      options.loop.optimizer, random, options.loop.embeddings);
  if (!start) model.start_at_mean_labels(all_rows);
  if (sites.count() > 1 && !options.loop.link.has_local_steps())
    model.sync_batch_norm_over(cluster.world);
  OrderOptions order{options.loop.batch_size, options.shuffle_window, random};
  if (options.keeps_order) order.random.reset();
  ClickTask task(model, data, order, sites, start ? &*start : nullptr,
                 {options.token_dropout, random.fork("token dropout")});
  if (start && options.consolidation > 0) task.consolidate(options.consolidation);
  refuse_to_replace_real_run(job, task, options);
  return job.run(task, task.share(), [&](const io::Path& folder) {
    if (!data.schema_text.empty()) write_schema(folder, data.schema_text);
  });
}

}  // namespace rondo::ctr
