#include "ctr/train/trainer.hpp"

#include <fmt/ranges.h>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "ctr/data/hold_out.hpp"
#include "ctr/data/synthetic.hpp"
#include "ctr/train/click_task.hpp"
#include "train/model_files.hpp"
#include "train/precision.hpp"

namespace rondo::ctr {
namespace {

/// With fewer training rows, `--precision auto` takes fp32.
constexpr std::size_t kRowsOfLargeJob = 100'000;

// These size the built-in synthetic log. datasets/make_sample.sh writes the same rows to files.
constexpr std::size_t kSampleTokens = 50;
constexpr std::size_t kSampleTrainRows = 30'000;
constexpr std::size_t kSampleValidRows = 5'000;

std::vector<table::NumberEncoding> number_encodings(const TrainOptions& options,
                                                    std::size_t count) {
  std::vector<table::NumberEncoding> encodings(count);
  if (options.numeric_min.empty() && options.numeric_max.empty()) return encodings;
  if (options.numeric_min.size() != count || options.numeric_max.size() != count) {
    throw bad_input("--numeric-min and --numeric-max each need {} values", count);
  }
  for (std::size_t i = 0; i < count; ++i) {
    encodings[i] = {table::NumberEncoding::Rule::minmax, options.numeric_min[i],
                    options.numeric_max[i]};
    if (encodings[i].min >= encodings[i].max) {
      throw bad_input("value {} of --numeric-max is not above that of --numeric-min", i + 1);
    }
  }
  return encodings;
}

table::Transform load_transform(const comm::Communicator& world, const io::Path& path) {
  train::RootReader file(world, std::filesystem::is_directory(path) ? path / "transform.h5" : path);
  return table::Transform::load(file);
}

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

table::Transform choose_transform(const comm::Communicator& world, const TrainOptions& options,
                                  const std::optional<WarmStart>& start) {
  if (!options.transform_path.empty()) {
    table::Transform stored = load_transform(world, options.transform_path);
    return start ? start->model.transform.extended_by(stored) : std::move(stored);
  }
  if (start) return start->model.transform;
  const table::Schema schema = table::Schema::criteo();
  return table::Transform::hashing(schema, number_encodings(options, schema.numbers.size()),
                                   options.table_rows);
}

InputFiles sample(const comm::Cluster& cluster, const TrainOptions& options, std::string name,
                  std::uint64_t seed, std::size_t rows) {
  const SyntheticLog log{.seed = seed, .max_tokens = kSampleTokens};
  return InputFiles::of_text(cluster, std::move(name), log.text({0, rows}), options.read.files);
}

InputFiles training_files(const comm::Sites& sites, const TrainOptions& options) {
  if (!options.train_paths.empty()) {
    return InputFiles::open(sites, options.train_paths, options.read.files);
  }
  log::warning("no --train-data-path was given, so this trains on a built-in synthetic log");
  return sample(sites.here, options, "the synthetic training log", 0, kSampleTrainRows);
}

std::optional<InputFiles> validation_files(const comm::Sites& sites, const TrainOptions& options) {
  if (options.loop.skips_validation) return std::nullopt;
  if (options.train_paths.empty()) {
    return sample(sites.here, options, "the synthetic validation log", 1, kSampleValidRows);
  }
  if (options.valid_paths.empty()) return std::nullopt;
  return InputFiles::open(sites, options.valid_paths, options.read.files);
}

/// Collective. Without validation data, a run that has no set length validates on some of its
/// training rows. A resumed run does as it did before, since its model has seen all the other rows.
/// If the rows cannot be split, this shortens the run to the one pass that cannot overfit.
std::optional<ClickLog::Split> hold_rows_out(const ClickLog& log, const train::Job& job,
                                             bool has_validation_data, train::Options& loop) {
  constexpr std::size_t most_rows = 1'000'000;
  const bool is_wanted = loop.may_hold_out && !has_validation_data;
  const bool is_resumed = loop.resume && job.earlier_run();
  const bool was_held_out = is_resumed && job.earlier_run()->contains(kHoldOutSetting) &&
                            job.earlier_run()->at(kHoldOutSetting) == train::on_or_off(true);
  if (!is_wanted && !was_held_out) return std::nullopt;

  std::optional<ClickLog::Split> split =
      hold_out_sample(log, std::min<std::size_t>(log.counts().rows / 10, most_rows));
  if (comm::max(job.sites().job.world, !split)) {
    log::warning("{}: has too few rows of one label to hold any out for validation{}", log.name(),
                 loop.has_set_length ? "" : ", so the run makes one pass");
    if (!loop.has_set_length) loop.passes = 1;
    return std::nullopt;
  }
  if (is_resumed && !was_held_out) {
    log::warning(
        "this run has trained on all of its rows, so none can be held out for early stopping; pass "
        "--valid-data-path, or it keeps its last pass");
    return std::nullopt;
  }
  log::info("holding out {} for validation", count_of(split->validation.counts().rows, "row"));
  return split;
}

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
  const comm::Sites& sites = job.sites();
  const comm::Communicator& world = sites.here.world;

  std::optional<WarmStart> start;
  if (!options.warm_start_path.empty())
    options.model = start.emplace(cluster.world, options, declared).model.spec.options;
  ModelSpec spec = start ? start->model.spec : ModelSpec::of(options.model);
  if (declared.has("objective")) spec.objective = options.objective;
  options.objective = spec.objective;
  table::Transform transform = choose_transform(cluster.world, options, start);
  transform.add_missing_values(options.read.missing_values);

  if (options.train_paths.empty() && !transform.schema().is_criteo())
    throw bad_input("--train-data-path is missing");

  PhaseTimer& timer = job.timer();
  timer.enter("index");
  InputFiles training_input = training_files(sites, options);
  timer.stop();
  // Both are opened before either is scanned, so that a mistyped name is reported at once.
  std::optional<InputFiles> validation_input = validation_files(sites, options);
  timer.enter("index");
  ClickLog training(world, std::move(training_input), transform.schema(), options.read);
  timer.stop();
  std::optional<ClickLog> validation;
  if (validation_input) {
    validation.emplace(world, std::move(*validation_input), transform.schema(), options.read);
  }
  RunOrigin origin{.is_warm_start = start.has_value()};
  if (auto split = hold_rows_out(training, job, validation.has_value(), options.loop)) {
    origin.holds_rows_out = true;
    training = std::move(split->training);
    if (!validation && !options.loop.skips_validation) validation = std::move(split->validation);
  }

  timeline::enter("prepare");
  const Precision precision = train::choose_precision(
      cluster.world, options.loop.precision,
      training.counts().rows < kRowsOfLargeJob ? train::JobSize::small : train::JobSize::large);
  const Random random(options.loop.seed);
  ClickModel model(world, {std::move(spec), std::move(transform), precision, options.dropout},
                   options.loop.optimizer, random, options.loop.embeddings);
  if (start) model.adopt_weights(*start->file, start->model.transform);
  start.reset();
  if (sites.count() > 1 && !options.loop.link.has_local_steps())
    model.sync_batch_norm_over(cluster.world);
  OrderOptions order{options.loop.batch_size, options.shuffle_window, random};
  if (options.keeps_order) order.random.reset();
  ClickTask task(model, training, validation ? &*validation : nullptr, order, sites, origin);
  refuse_to_replace_real_run(job, task, options);
  return job.run(task, task.share());
}

}  // namespace rondo::ctr
