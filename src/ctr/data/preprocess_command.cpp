// Implements `rondo ctr preprocess`. One pass over the log writes its rows in the standard form and
// fits the transform, on the training rows alone.
#include <cmath>
#include <deque>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "ctr/data/commands.hpp"
#include "ctr/data/hold_out.hpp"
#include "ctr/data/ordered_text.hpp"
#include "ctr/data/transform_fitter.hpp"
#include "io/array_file.hpp"
#include "io/text_output.hpp"
#include "table/proposal/proposal.hpp"
#include "table/row_writer.hpp"

namespace rondo::ctr {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kTrainName = "train.txt";
constexpr std::string_view kValidName = "valid.txt";
constexpr std::string_view kSchemaName = "schema.toml";
constexpr std::string_view kTransformName = "transform.h5";

std::string shard_name(std::size_t shard) { return fmt::format("train-{}.txt", shard); }

void require_shared_files(const PreprocessOptions& options) {
  for (const std::string& path : options.data_paths) {
    if (InputFiles::is_shared(path)) continue;
    throw bad_input(
        "{}: preprocess splits its input by order, so all ranks must read the same files", path);
  }
}

/// Collective. Returns the text of the user's schema file, or of one proposed from the first file.
std::string schema_text(const comm::Communicator& world, const table::InputFile& first,
                        const PreprocessOptions& options) {
  std::string text;
  comm::on_root(world, [&] {
    text = !options.schema_path.empty()
               ? table::SchemaFile::read(options.schema_path)
               : table::propose_schema(
                     first, {options.label_column, options.read.layout.ignored_columns,
                             options.read.missing_values, options.min_count, options.number_rule});
  });
  comm::broadcast_all(world, text);
  return text;
}

/// Writes schema.toml. A different one that is there may have been edited, so it is renamed first.
void write_schema(const io::Path& folder, const std::string& text) {
  const io::Path path = folder / kSchemaName;
  if (fs::exists(path)) {
    const io::File earlier = io::File::open(path);
    if (earlier.size() == text.size() && earlier.read_text(0, text.size()) == text) return;
    io::Path aside = path;
    for (int n = 1; fs::exists(aside); ++n) aside = folder / fmt::format("schema-{}.toml", n);
    fs::rename(path, aside);
    log::warning("the earlier {} was not used, and is now {}; --schema takes it", kSchemaName,
                 aside.string());
  }
  io::write_text(path, text);
}

struct Input {
  table::SchemaFile plan;
  ClickLog data;
};

/// Collective. Checks every row. If a proposal does not fit, it is left for the user to correct.
Input read_input(const comm::Communicator& world, InputFiles files, const std::string& text,
                 const PreprocessOptions& options) {
  const bool is_proposed = options.schema_path.empty();
  const std::string origin = is_proposed ? options.output_dir / kSchemaName : options.schema_path;
  bool is_editable = is_proposed;
  try {
    table::SchemaFile plan;
    comm::together(world, [&] { plan = table::SchemaFile::parse(text, origin); });
    plan.schema.add_missing_values(options.read.missing_values);
    is_editable &= !plan.schema.is_criteo();
    ReadOptions read = options.read;
    read.layout.needs_all_columns = !plan.schema.is_criteo();
    // The proposed schema already marks these columns as ignored.
    if (is_editable) read.layout.ignored_columns.clear();
    ClickLog data(world, std::move(files), plan.schema, read);
    return {std::move(plan), std::move(data)};
  } catch (const Error& error) {
    if (!is_editable || error.code() != ExitCode::bad_input) throw;
    comm::on_root(world, [&] { write_schema(options.output_dir, text); });
    throw bad_input("{}; to correct the proposal, edit it and pass --schema {}", error.what(),
                    origin);
  }
}

class Preprocessor {
 public:
  /// `validation` may be null.
  Preprocessor(const table::SchemaFile& plan, const ClickLog& training, const ClickLog* validation,
               const PreprocessOptions& options, io::File scratch)
      : world_(training.world()),
        training_(training),
        validation_(validation),
        options_(options),
        writer_(plan.schema),
        fitter_(world_, plan, training.rows(), training.counts().bag_values, std::move(scratch)) {}

  void run(const std::string& schema_text) && {
    const Range rows{0, training_.rows()};
    io::TextOutput* const whole = add_output(kTrainName);
    if (options_.shards == 0) copy_rows(training_, rows, {whole});
    for (std::size_t shard = 0; shard < options_.shards; ++shard) {
      io::TextOutput* const part = add_output(shard_name(shard));
      copy_rows(training_, rows.share(shard, options_.shards), {whole, part});
      comm::on_root(world_, [&] { part->close(); });
    }
    if (validation_ != nullptr)
      copy_rows(*validation_, {0, validation_->rows()}, {add_output(kValidName)});

    const std::optional<table::Transform> transform = std::move(fitter_).finish();
    comm::on_root(world_, [&] { commit(transform.value(), schema_text); });
  }

 private:
  /// Collective. Starts an output file with its header. Returns null on all ranks but 0.
  io::TextOutput* add_output(std::string_view name) {
    comm::on_root(
        world_, [&] { outputs_.emplace_back(options_.output_dir / name).write(writer_.header()); });
    return world_.is_root() ? &outputs_.back() : nullptr;
  }

  void copy_rows(const ClickLog& source, Range rows, const std::vector<io::TextOutput*>& outputs) {
    const auto make = [&](std::size_t thread, Range share, std::string& text) {
      std::size_t number = share.begin;
      source.read(share, [&](const table::Row* row) {
        writer_.append(text, *row);
        fitter_.make_room(thread, *row);
        if (&source == &training_) fitter_.add(thread, number, *row);
        ++number;
      });
    };
    const auto write = [&](std::string_view text) {
      for (io::TextOutput* output : outputs) output->write(text);
    };
    make_text_in_order(world_, rows, make, write, [&] { fitter_.spill(); });
  }

  /// Removes no old file until all new ones are on disk. The transform gets its final name last, so
  /// a folder that has one is complete.
  void commit(const table::Transform& transform, const std::string& schema_text) {
    io::ArrayFileWriter file(options_.output_dir / kTransformName, io::kTransformFormat);
    transform.save(file);
    file.close();
    for (io::TextOutput& output : outputs_) output.close();
    {
      const termination::Postponement until_complete;
      write_schema(options_.output_dir, schema_text);
      for (const io::Output& old : outputs_of(options_)) fs::remove(old.path);
      for (io::TextOutput& output : outputs_) output.commit();
      file.commit();
    }

    const std::size_t fields = transform.shape().fields();
    log::info("kept {} in {}", count_of(transform.table_rows() - fields, "token"),
              count_of(fields, "field"));
    for (const table::Bag& bag : transform.schema().bags) {
      log::info("column {} keeps up to {} in each row", quote(bag.name),
                count_of(bag.max_values, "value"));
    }
  }

  const comm::Communicator& world_;
  const ClickLog& training_;
  const ClickLog* validation_;
  const PreprocessOptions& options_;
  table::RowWriter writer_;
  TransformFitter fitter_;
  std::deque<io::TextOutput> outputs_;
};

/// Collective. Splits off the validation rows. Returns nothing if no rows are held out.
std::optional<ClickLog::Split> split_rows(const ClickLog& data, const PreprocessOptions& options) {
  const auto held_out = static_cast<std::size_t>(
      std::llround(options.valid_share * static_cast<double>(data.rows())));
  if (data.rows() - held_out < std::max<std::size_t>(options.shards, 1)) {
    throw bad_input("{}: {} would be left for training; lower --valid-share or --shards",
                    data.name(), count_of(data.rows() - held_out, "row"));
  }
  if (options.valid_share == 0) return std::nullopt;
  std::optional<ClickLog::Split> split = hold_out_last(data, held_out);
  if (!split) {
    log::warning("{}: has too few rows of one label to hold any out, so there will be no {}",
                 data.name(), kValidName);
  }
  return split;
}

}  // namespace

std::vector<io::Output> outputs_of(const PreprocessOptions& options) {
  std::vector<io::Output> outputs;
  const auto add = [&](std::string_view name, io::FileKind kind = io::FileKind::text) {
    outputs.push_back({options.output_dir / name, kind, !options.overwrite});
    return fs::exists(outputs.back().path);
  };
  // A transform marks an earlier run, whose other files would go stale.
  const bool has_earlier_run = add(kTransformName, io::FileKind::transform);
  add(kTrainName);
  if (has_earlier_run || options.valid_share > 0) add(kValidName);
  for (std::size_t shard = 0; shard < options.shards; ++shard) add(shard_name(shard));
  for (std::size_t shard = options.shards; has_earlier_run && add(shard_name(shard));) ++shard;
  return outputs;
}

void preprocess(const comm::Cluster& cluster, const PreprocessOptions& options) {
  const comm::Communicator& world = cluster.world;
  require_shared_files(options);
  InputFiles files =
      InputFiles::open(comm::Sites::one(cluster), options.data_paths, options.read.files);
  const std::string text = schema_text(world, files.files.front(), options);
  const Input input = read_input(world, std::move(files), text, options);
  const std::optional<ClickLog::Split> split = split_rows(input.data, options);
  const ClickLog& training = split ? split->training : input.data;

  std::optional<io::File> scratch;
  comm::together(world, [&] { scratch = io::File::scratch(options.read.files.scratch_folder()); });
  Preprocessor(input.plan, training, split ? &split->validation : nullptr, options,
               std::move(scratch).value())
      .run(text);
  log::info("wrote {}: {}, {}, {} and {}{}", options.output_dir.string(), kSchemaName,
            kTransformName, count_of(training.rows(), "training row"),
            count_of(input.data.rows() - training.rows(), "validation row"),
            options.shards > 0 ? ", with " + count_of(options.shards, "shard") : "");
}

}  // namespace rondo::ctr
