#include "ctr/train/trainer.hpp"

#include <fmt/ranges.h>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "ctr/train/click_task.hpp"
#include "ctr/train/recipe.hpp"
#include "ctr/train/training_data.hpp"
#include "train/model_files.hpp"
#include "train/precision.hpp"

namespace rondo::ctr {
namespace {

/// With fewer training rows, `--precision auto` takes fp32.
constexpr std::size_t kRowsOfLargeJob = 100'000;

/// Loads the model of --warm-start, and throws if the options contradict it. Loading checks a
/// damaged file before the run allocates a table of the size that it claims.
struct WarmStart {
  WarmStart(const comm::Communicator& world, const TrainOptions& options,
            const options::OptionSet& declared)
      : file(train::open_model(world, options.warm_start_path)), model(*file, Precision::fp32) {
    comm::on_root(world, [&] {
      std::error_code missing;
      if (!std::filesystem::equivalent(std::filesystem::canonical(file->origin()).parent_path(),
                                       options.loop.output_dir, missing))
        return;
      throw bad_input(
          "{}: the run would replace the model that it starts from; name another "
          "--model-output-dir",
          options.loop.output_dir.string());
    });
    // The stored model decides the shape, so an option that sets a size must agree with it.
    const auto stored = model.spec.options.settings();
    const auto given = declared.fixed_values();
    for (const std::string flag :
         {"model", "embedding-size", "hidden", "batch-norm", "cross-layers", "bottom"}) {
      if (!declared.has(flag) ||
          (stored.contains(flag) && stored.at(flag) == given.at("--" + flag)))
        continue;
      throw bad_input("{}: --{} does not fit this model, which is {}; leave the flag out",
                      file->origin(), flag, stored);
    }
    const auto has_dropout = [](const nn::OpSpec& op) { return op.attributes.contains("dropout"); };
    if (options.dropout > 0 && std::ranges::none_of(model.spec.operations, has_dropout))
      throw bad_input("--dropout has no effect on {}", model.spec.options.name);
  }

  std::unique_ptr<train::RootReader> file;
  DenseModel model;
};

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
  if (!options.warm_start_path.empty())
    options.model = start.emplace(cluster.world, options, declared).model.spec.options;
  TrainingData data =
      prepare_data(job, options, declared, start ? &start->model.transform : nullptr);
  const RowCounts all_rows = count_over_sites(data.training, sites);
  apply_recipe(declared, options, data.transform, all_rows.rows, data.validation.has_value());
  if (options.token_dropout > 0 && data.transform.token_counts().empty()) {
    throw bad_input(
        "--token-dropout needs the tokens' counts, which hashed tokens and the transforms of Rondo "
        "0.1.0 lack; leave the flag out, or fit a new transform with `rondo ctr preprocess`");
  }
  ModelSpec spec = start ? start->model.spec : ModelSpec::of(options.model);
  if (declared.has("objective")) spec.objective = options.objective;
  options.objective = spec.objective;

  timeline::enter("prepare");
  const Precision precision = train::choose_precision(
      cluster.world, *device, options.loop.precision,
      data.training.counts().rows < kRowsOfLargeJob ? train::JobSize::small
                                                    : train::JobSize::large);
  const Random random(options.loop.seed);
  ClickModel model(
      world, {std::move(spec), std::move(data.transform), precision, options.dropout, *device},
      options.loop.optimizer, random, options.loop.embeddings);
  const RunOrigin origin{start.has_value(), data.holds_rows_out};
  if (start) {
    model.adopt_weights(*start->file, start->model.transform);
  } else {
    model.start_at(static_cast<double>(all_rows.clicks) / static_cast<double>(all_rows.rows));
  }
  start.reset();
  if (sites.count() > 1 && !options.loop.link.has_local_steps())
    model.sync_batch_norm_over(cluster.world);
  OrderOptions order{options.loop.batch_size, options.shuffle_window, random};
  if (options.keeps_order) order.random.reset();
  ClickTask task(model, data.training, data.validation ? &*data.validation : nullptr, order, sites,
                 origin, {options.token_dropout, random.fork("token dropout")});
  refuse_to_replace_real_run(job, task, options);
  return job.run(task, task.share(), [&](const io::Path& folder) {
    if (!data.schema_text.empty()) write_schema(folder, data.schema_text);
  });
}

}  // namespace rondo::ctr
