#include "ctr/train/training_data.hpp"

#include <algorithm>
#include <bit>

#include "comm/collectives.hpp"
#include "core/error.hpp"
#include "core/hash.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "ctr/data/fitting_sink.hpp"
#include "ctr/data/hold_out.hpp"
#include "ctr/data/synthetic.hpp"
#include "table/column_names.hpp"

namespace rondo::ctr {
namespace {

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

class DataPreparer {
 public:
  DataPreparer(train::Job& job, TrainOptions& options, const options::OptionSet& declared,
               const table::Transform* start)
      : job_(job), options_(options), declared_(declared), start_(start) {}

  TrainingData prepare() && {
    transform_ = stored_transform();
    if (options_.train_paths.empty() && transform_ && !transform_->schema().is_criteo())
      throw bad_input("--train-data-path is missing");
    PhaseTimer& timer = job_.timer();
    timer.enter("index");
    InputFiles training_input = training_files(sites_, options_);
    timer.stop();
    // Both are opened before either is scanned, so that a mistyped name is reported at once.
    std::optional<InputFiles> validation_input = validation_files(sites_, options_);
    may_hold_out_ = options_.loop.may_hold_out && !validation_input;

    timer.enter("index");
    if (!transform_ && (start_ == nullptr || declared_.has("schema")))
      choose_schema(training_input);
    if (!transform_ && start_ != nullptr) {
      extend_transform(std::move(training_input));
    } else if (!transform_) {
      fit_transform(std::move(training_input));
    } else {
      scanner_.emplace(world_, std::move(training_input), transform_->schema(), read_);
    }
    transform_->add_missing_values(read_.missing_values);
    ClickLog training(*scanner_, *transform_);
    if (!schema_ || start_ != nullptr) held_out_ = choose_held_out_rows();
    scanner_.reset();
    timer.stop();
    limit_shuffle_window(training);

    TrainingData data{std::move(*transform_), std::move(training)};
    if (schema_) data.schema_text = schema_->text();
    if (validation_input) {
      LogScanner scanner(world_, std::move(*validation_input), data.transform.schema(), read_);
      data.validation.emplace(scanner, data.transform);
    }
    if (held_out_) hold_rows_out(data);
    return data;
  }

 private:
  table::Transform hashing() const {
    const table::Schema schema = table::Schema::criteo();
    return table::Transform::hashing(schema, number_encodings(options_, schema.numbers.size()),
                                     options_.table_rows);
  }

  /// Collective. Returns the transform, unless it depends on the rows.
  std::optional<table::Transform> stored_transform() {
    if (!options_.transform_path.empty()) {
      table::Transform stored = load_transform(everyone_, options_.transform_path);
      return start_ != nullptr ? start_->extended_by(stored, options_.forget_after)
                               : std::move(stored);
    }
    const bool has_fitted = start_ != nullptr || !job_.resumed_setting("--schema").empty();
    if (is_resumed_ && has_fitted) return resumed_transform();
    if (declared_.has("schema")) return std::nullopt;
    if (start_ != nullptr) return start_->is_hashing() ? std::optional(*start_) : std::nullopt;
    if (is_resumed_ || options_.train_paths.empty()) return hashing();
    return std::nullopt;
  }

  /// Collective. Loads the transform that the run's first command has fitted. The schema in its
  /// folder may have been edited since, and a proposal may differ in another version of Rondo.
  table::Transform resumed_transform() {
    options_.schema_digest = job_.resumed_setting("--schema");
    comm::on_root(everyone_, [&] {
      if (declared_.has("schema") &&
          digest_of(table::SchemaFile::read(options_.schema.path)) != options_.schema_digest) {
        throw bad_input(
            "{}: cannot resume: the run began with another schema; leave --schema out to go on "
            "with that one, or pass --overwrite to start afresh",
            options_.schema.path.string());
      }
    });
    table::Transform transform = table::Transform::load(*job_.open_resumed_checkpoint());
    if (!declared_.has("schema")) leave_ignoring_to(transform.schema());
    return transform;
  }

  static std::string digest_of(std::string_view schema_text) {
    return fmt::format("{:016x}", hash_text(schema_text));
  }

  /// A proposed schema marks the columns of --ignore-columns itself, so they are no extra ones.
  void leave_ignoring_to(const table::Schema& schema) {
    const table::Columns columns = schema.columns();
    std::erase_if(read_.layout.ignored_columns, [&](const std::string& wanted) {
      for (std::size_t i = 0; i < columns.size(); ++i) {
        if (columns[i].kind != table::Kind::ignored) continue;
        if (table::is_listed({&wanted, 1}, i, columns[i].name)) return true;
      }
      return false;
    });
  }

  /// Collective. Sets the schema to fit a transform by, or the transform of rows in Criteo's form.
  void choose_schema(const InputFiles& input) {
    const auto is_given = [&](const char* flag) { return declared_.has(flag); };
    schema_.emplace(sites_, input, options_.schema, read_, options_.loop.output_dir);
    if (schema_->plan().schema.is_criteo() && std::ranges::none_of(kSchemaFlags, is_given)) {
      schema_.reset();
      transform_ = hashing();
      return;
    }
    if (const auto* flag = std::ranges::find_if(kHashingFlags, is_given);
        flag != kHashingFlags.end()) {
      throw bad_input("--{} has no effect here, since only rows in Criteo's form are hashed",
                      *flag);
    }
    options_.schema_digest = digest_of(schema_->text());
    if (schema_->is_guessed()) leave_ignoring_to(schema_->plan().schema);
  }

  /// Returns the sites over which a transform is fitted, or null if this site has all rows. Sites
  /// that share their rows each fit the same transform, without any traffic.
  const comm::Sites* fitting_sites(const InputFiles& input) const {
    return sites_.count() > 1 && !input.is_at_all_sites ? &sites_ : nullptr;
  }

  /// Collective.
  void fit_transform(InputFiles input) {
    const comm::Sites* const sites = fitting_sites(input);
    const table::SchemaFile& plan = schema_->plan();
    std::optional<FittingSink> sink;
    bool was_counted_right = false;
    schema_->try_on_rows(world_, [&] {
      LogScanner& log = scanner_.emplace(world_, std::move(input), plan.schema, read_);
      log.count_rows();
      const RowSelection expected =
          may_hold_out_ ? first_sample(rows_to_hold_out(), log.rows()) : RowSelection::none();
      was_counted_right = log.scan(sink.emplace(log, plan, expected));
    });
    held_out_ = choose_held_out_rows();
    const RowSelection held_out = held_out_.value_or(RowSelection::none());
    if (!was_counted_right || !sink->holds_out(held_out))
      scanner_->scan(sink.emplace(*scanner_, plan, held_out));
    transform_ = std::move(*sink).finish(nullptr, sites);
    scanner_->set_schema(transform_->schema());
    if (!schema_->is_guessed()) return;
    log::info("to change any of this, edit {0} and pass --schema {0}",
              (options_.loop.output_dir / kSchemaName).string());
  }

  /// Collective. Counts the tokens of all rows, since a warm start trains on the held-out ones too,
  /// and adds them to its model's transform.
  void extend_transform(InputFiles input) {
    const table::SchemaFile plan = schema_ ? schema_->plan() : start_->plan();
    if (!schema_) leave_ignoring_to(plan.schema);
    const comm::Sites* const sites = fitting_sites(input);
    LogScanner& log = scanner_.emplace(world_, std::move(input), plan.schema, read_);
    log.count_rows();
    std::optional<FittingSink> sink;
    if (!log.scan(sink.emplace(log, plan, RowSelection::none())))
      log.scan(sink.emplace(log, plan, RowSelection::none()));
    transform_ = start_->extended_by(std::move(*sink).finish(start_, sites), options_.forget_after);
    log.set_schema(transform_->schema());
  }

  /// Returns a tenth of a small log, and a twentieth of a larger one. That is enough to choose a
  /// pass by, and the model is better for the rows that it keeps.
  std::size_t rows_to_hold_out() const {
    const std::size_t rows = scanner_->rows();
    return std::min(rows / 10, std::clamp<std::size_t>(rows / 20, 2000, 1'000'000));
  }

  /// Collective. Without validation data, a run that has no set length validates on some of its
  /// training rows. A resumed run does as it did before, since its model has seen all the other
  /// rows. If the rows cannot be split, this shortens the run to the one pass that cannot overfit.
  std::optional<RowSelection> choose_held_out_rows() {
    train::Options& loop = options_.loop;
    const bool was_held_out = job_.resumed_setting(kHoldOutSetting) == train::on_or_off(true);
    if (!may_hold_out_ && !was_held_out) return std::nullopt;

    const std::optional<RowSelection> rows = hold_out_sample(*scanner_, rows_to_hold_out());
    if (sites_.max("holding rows out", rows ? 0 : 1) > 0) {
      log::warning("{} too few rows of one label to hold any out for validation{}",
                   rows ? "another site has" : scanner_->name() + ": has",
                   loop.has_set_length ? "" : ", so the run makes one pass");
      if (!loop.has_set_length) loop.passes = 1;
      return std::nullopt;
    }
    if (is_resumed_ && !was_held_out) {
      log::warning(
          "this run has trained on all of its rows, so none can be held out for early stopping; "
          "pass --valid-data-path, or it keeps its last pass");
      return std::nullopt;
    }
    return rows;
  }

  void hold_rows_out(TrainingData& data) const {
    ClickLog::Split split = data.training.split(held_out_.value());
    log::info("holding out {} for validation", count_of(split.validation.counts().rows, "row"));
    data.whole = std::exchange(data.training, std::move(split.training));
    if (!data.validation && !options_.loop.skips_validation)
      data.validation = std::move(split.validation);
  }

  /// Collective. Shortens the default window where rows are wide. A resumed run keeps its own.
  void limit_shuffle_window(const ClickLog& log) {
    constexpr std::size_t most_bytes = std::size_t{256} << 20U;
    if (!declared_.is_open("shuffle-window") || options_.keeps_order) return;
    const std::size_t fitting = most_bytes / sites_.max("the width of the rows", log.row_bytes());
    if (fitting >= options_.shuffle_window) return;
    options_.shuffle_window = std::bit_floor(std::max<std::size_t>(fitting, 1));
    log::info("the rows are wide, so --shuffle-window is {}", options_.shuffle_window);
  }

  train::Job& job_;
  TrainOptions& options_;
  const options::OptionSet& declared_;
  const table::Transform* start_;
  const comm::Sites& sites_ = job_.sites();
  const comm::Communicator& world_ = sites_.here.world;
  const comm::Communicator& everyone_ = sites_.job.world;
  bool is_resumed_ = job_.is_resumed();
  ReadOptions read_ = options_.read;
  bool may_hold_out_ = false;

  std::optional<SchemaChoice> schema_;  // It is set if this command fits the transform.
  std::optional<table::Transform> transform_;
  std::optional<LogScanner> scanner_;
  std::optional<RowSelection> held_out_;
};

}  // namespace

TrainingData prepare_data(train::Job& job, TrainOptions& options,
                          const options::OptionSet& declared, const table::Transform* start) {
  return DataPreparer(job, options, declared, start).prepare();
}

}  // namespace rondo::ctr
