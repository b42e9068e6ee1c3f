// Implements `rondo ctr preprocess`. After a count of the rows, one scan checks them, writes them
// in the standard form, and fits the transform on the training rows alone.
#include <algorithm>
#include <cmath>
#include <deque>

#include "comm/collectives.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "ctr/data/commands.hpp"
#include "ctr/data/fitting_sink.hpp"
#include "ctr/data/hold_out.hpp"
#include "ctr/data/ordered_text.hpp"
#include "io/array_file.hpp"
#include "io/bulk_output.hpp"
#include "table/row_writer.hpp"

namespace rondo::ctr {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kTrainName = "train.txt";
constexpr std::string_view kValidName = "valid.txt";
constexpr std::string_view kTransformName = "transform.h5";

std::string shard_name(std::size_t shard) { return fmt::format("train-{}.txt", shard); }

void require_shared_files(const PreprocessOptions& options) {
  for (const std::string& path : options.data_paths) {
    if (InputFiles::is_shared(path)) continue;
    throw bad_input(
        "{}: preprocess splits its input by order, so all ranks must read the same files", path);
  }
}

/// Fits the transform, and meanwhile copies each row to its files on rank 0.
class CopyingSink final : public FittingSink {
 public:
  /// Collective.
  CopyingSink(const LogScanner& log, const table::SchemaFile& plan, const RowSelection& held_out,
              const PreprocessOptions& options)
      : FittingSink(log, plan, held_out),
        world_(log.world()),
        options_(options),
        writer_(plan.schema),
        ordered_(world_, options.read.files.scratch_folder()),
        valid_file_(std::max<std::size_t>(options.shards, 1)) {
    comm::on_root(world_, [&] {
      train_ = &add_output(kTrainName);
      if (training_rows() < log.rows()) valid_ = &add_output(kValidName);
    });
  }

  void add(std::size_t thread, const table::Row* row) override {
    const std::optional<std::size_t> number = fit(thread, *row);
    writer_.append(ordered_.text(thread, number ? shard_of(*number) : valid_file_), *row);
  }

  void end_round(bool ends_wave) override {
    FittingSink::end_round(ends_wave);
    if (!ends_wave) return ordered_.set_aside();
    ordered_.flush([&](std::size_t file, std::string_view text) { write(file, text); });
  }

  /// Collective. Finishes the fit, and gives all files their names.
  void commit(const std::string& schema_text) && {
    const table::Transform transform = std::move(*this).finish();
    comm::on_root(world_, [&] { replace_files(transform, schema_text); });
    const std::size_t fields = transform.shape().fields();
    log::info("kept {} in {}", count_of(transform.table_rows() - fields, "token"),
              count_of(fields, "field"));
  }

 private:
  /// A number beyond the count belongs to a scan that will be repeated.
  std::size_t shard_of(std::size_t row) const {
    if (options_.shards <= 1) return 0;
    return Range{0, training_rows()}.part_of(std::min(row, training_rows() - 1), options_.shards);
  }

  io::BulkOutput& add_output(std::string_view name) {
    io::BulkOutput& output = outputs_.emplace_back(options_.output_dir / name);
    output.write(writer_.header());
    return output;
  }

  void write(std::size_t file, std::string_view text) {
    if (file == valid_file_) return valid_->write(text);
    train_->write(text);
    if (options_.shards == 0) return;
    // The shards come one after another, so only one is open at a time.
    for (; shards_begun_ <= file; ++shards_begun_) {
      if (shards_begun_ > 0) outputs_.back().close();
      add_output(shard_name(shards_begun_));
    }
    outputs_.back().write(text);
  }

  /// Removes no old file until all new ones are on disk. The transform gets its final name last, so
  /// a folder that has one is complete.
  void replace_files(const table::Transform& transform, const std::string& schema_text) {
    io::ArrayFileWriter file(options_.output_dir / kTransformName, io::kTransformFormat);
    transform.save(file);
    file.close();
    for (io::BulkOutput& output : outputs_) output.close();
    const termination::Postponement until_complete;
    write_schema(options_.output_dir, schema_text);
    for (const io::Output& old : outputs_of(options_)) fs::remove(old.path);
    for (io::BulkOutput& output : outputs_) output.commit();
    file.commit();
  }

  const comm::Communicator& world_;
  const PreprocessOptions& options_;
  table::RowWriter writer_;
  OrderedText ordered_;
  std::size_t valid_file_;  // In `ordered_`, the validation rows come after the shards.

  // Only rank 0 has outputs.
  std::deque<io::BulkOutput> outputs_;
  io::BulkOutput* train_ = nullptr;
  io::BulkOutput* valid_ = nullptr;
  std::size_t shards_begun_ = 0;
};

/// Returns how many of the rows --valid-share holds out.
std::size_t validation_rows(const LogScanner& log, const PreprocessOptions& options) {
  const auto count =
      static_cast<std::size_t>(std::llround(options.valid_share * static_cast<double>(log.rows())));
  if (log.rows() - count < std::max<std::size_t>(options.shards, 1)) {
    throw bad_input("{}: {} would be left for training; lower --valid-share or --shards",
                    log.name(), count_of(log.rows() - count, "row"));
  }
  return count;
}

/// Collective. Chooses the validation rows of a log that has been scanned.
RowSelection choose_validation_rows(const LogScanner& log, const PreprocessOptions& options) {
  const std::size_t count = validation_rows(log, options);
  if (options.valid_share == 0) return RowSelection::last(0, log.rows());
  if (const std::optional<RowSelection> rows = hold_out_last(log, count)) return *rows;
  log::warning("{}: has too few rows of one label to hold any out, so there will be no {}",
               log.name(), kValidName);
  return RowSelection::none();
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
  const SchemaChoice schema(comm::Sites::one(cluster), files, options.schema, options.read,
                            options.output_dir);
  const table::SchemaFile& plan = schema.plan();
  ReadOptions read = options.read;
  read.layout.needs_all_columns = !plan.schema.is_criteo();
  if (schema.is_guessed()) read.layout.ignored_columns.clear();

  std::optional<LogScanner> log;
  schema.try_on_rows(world, [&] { log.emplace(world, std::move(files), plan.schema, read); });
  log->count_rows();
  std::optional<CopyingSink> sink;
  const auto usual_choice = plan.schema.has_clicks() ? RowSelection::last : first_sample;
  sink.emplace(*log, plan, usual_choice(validation_rows(*log, options), log->rows()), options);
  bool was_counted_right = false;
  schema.try_on_rows(world, [&] { was_counted_right = log->scan(*sink); });
  const RowSelection held_out = choose_validation_rows(*log, options);
  if (!was_counted_right || !sink->holds_out(held_out))
    log->scan(sink.emplace(*log, plan, held_out, options));

  const std::size_t training_rows = sink->training_rows();
  std::move(*sink).commit(schema.text());
  log::info("wrote {}: {}, {}, {} and {}{}", options.output_dir.string(), kSchemaName,
            kTransformName, count_of(training_rows, "training row"),
            count_of(log->rows() - training_rows, "validation row"),
            options.shards > 0 ? ", with " + count_of(options.shards, "shard") : "");
}

}  // namespace rondo::ctr
