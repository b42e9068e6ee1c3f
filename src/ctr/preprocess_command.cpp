// One sweep writes the rows in the standard form and fits the transform, on the training rows
// alone.
#include <cmath>
#include <deque>
#include <limits>

#include <fmt/ranges.h>

#include "rondo/clicks/row_writer.hpp"
#include "rondo/core/error.hpp"
#include "rondo/core/log.hpp"
#include "rondo/core/text.hpp"
#include "rondo/ctr/commands.hpp"
#include "rondo/ctr/token_counter.hpp"
#include "rondo/io/array_file.hpp"
#include "rondo/io/text_output.hpp"

#include "ordered_text.hpp"

namespace rondo::ctr {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kTrainName = "train.txt";
constexpr std::string_view kValidName = "valid.txt";
constexpr std::string_view kTransformName = "transform.h5";

std::string shard_name(std::size_t shard) { return fmt::format("train-{}.txt", shard); }

/// The files in this run's way. A transform marks an earlier run, whose other files would go stale.
std::vector<std::string> existing_outputs(const PreprocessOptions& options) {
  std::vector<std::string> paths;
  const auto note = [&](std::string_view name) {
    const bool exists = fs::exists(options.output_dir / name);
    if (exists) paths.push_back(options.output_dir / name);
    return exists;
  };
  const bool has_earlier_run = note(kTransformName);
  note(kTrainName);
  if (has_earlier_run || options.valid_share > 0) note(kValidName);
  for (std::size_t shard = 0; shard < options.shards; ++shard) note(shard_name(shard));
  for (std::size_t shard = options.shards; has_earlier_run && note(shard_name(shard));) ++shard;
  return paths;
}

void check_outputs(const PreprocessOptions& options) {
  for (const std::string& path : options.data_paths) {
    if (!InputFiles::is_shared(path)) {
      throw bad_input(
          "{}: preprocess splits its input by order, so all ranks must read the same files", path);
    }
  }
  const std::vector<std::string> existing = existing_outputs(options);
  for (const std::string& path : existing) io::refuse_to_overwrite(path, options.data_paths);
  if (!existing.empty() && !options.overwrite) {
    throw bad_input("pass another --output-dir, or --overwrite to lose {}",
                    fmt::join(existing, ", "));
  }
}

/// The smallest and largest value of each numeric column, as each thread has seen them.
class NumberRanges {
 public:
  explicit NumberRanges(std::size_t columns)
      : columns_(columns),
        stride_(round_up(2 * columns, 16) + 16),
        extremes_(thread_count() * stride_, -std::numeric_limits<double>::infinity()) {}

  void add(std::size_t thread, std::span<const double> numbers) {
    // The maxima, then the negated minima. An empty cell is NaN, and loses every comparison.
    double* const extremes = &extremes_[thread * stride_];
    for (std::size_t i = 0; i < columns_; ++i) {
      extremes[i] = std::max(extremes[i], numbers[i]);
      extremes[columns_ + i] = std::max(extremes[columns_ + i], -numbers[i]);
    }
  }

  /// Collective.
  std::vector<clicks::NumberEncoding> finish(const comm::Communicator& comm,
                                             clicks::NumberEncoding::Rule rule) && {
    for (std::size_t i = stride_; i < extremes_.size(); ++i) {
      extremes_[i % stride_] = std::max(extremes_[i % stride_], extremes_[i]);
    }
    comm.max(std::span(extremes_).first(stride_));
    std::vector<clicks::NumberEncoding> encodings(columns_, {.rule = rule});
    for (std::size_t i = 0; i < columns_; ++i) {
      if (std::isfinite(extremes_[i]))
        encodings[i] = {rule, -extremes_[columns_ + i], extremes_[i]};
    }
    return encodings;
  }

 private:
  std::size_t columns_;
  std::size_t stride_;  // Keeps threads off each other's cache lines.
  std::vector<double> extremes_;
};

class Preprocessor {
 public:
  Preprocessor(const ClickLog& data, const clicks::Schema& schema, const PreprocessOptions& options,
               io::File scratch)
      : world_(data.world()),
        data_(data),
        schema_(schema),
        options_(options),
        ranges_(schema.numbers.size()),
        tokens_(world_, data.rows() * schema.tokens.size(), std::move(scratch)) {}

  void run(Range training, Range validation) && {
    io::TextOutput* const whole = add_output(kTrainName);
    if (options_.shards == 0) copy_rows(training, /*fits=*/true, {whole});
    for (std::size_t shard = 0; shard < options_.shards; ++shard) {
      io::TextOutput* const part = add_output(shard_name(shard));
      copy_rows(training.share(shard, options_.shards), /*fits=*/true, {whole, part});
      comm::on_root(world_, [&] { part->close(); });
    }
    if (!validation.empty()) copy_rows(validation, /*fits=*/false, {add_output(kValidName)});

    auto numbers = std::move(ranges_).finish(world_, options_.number_rule);
    auto vocabularies = std::move(tokens_).finish(schema_.tokens.size(), options_.min_count);
    comm::on_root(world_, [&] {
      commit(clicks::Transform::with_vocabularies(schema_, numbers, std::move(vocabularies)));
    });
  }

 private:
  /// Null on other ranks than 0.
  io::TextOutput* add_output(std::string_view name) {
    comm::on_root(world_, [&] { outputs_.emplace_back(options_.output_dir / name); });
    return world_.is_root() ? &outputs_.back() : nullptr;
  }

  void copy_rows(Range rows, bool fits, const std::vector<io::TextOutput*>& outputs) {
    const clicks::RowWriter writer(schema_);
    const auto make = [&](std::size_t thread, Range share, std::string& text) {
      data_.read(share, [&](const clicks::Row* row) {
        writer.append(text, *row);
        if (fits) fit(thread, *row);
      });
    };
    const auto write = [&](std::string_view text) {
      for (io::TextOutput* output : outputs) output->write(text);
    };
    make_text_in_order(world_, rows, make, write, [&] { tokens_.spill(); });
  }

  void fit(std::size_t thread, const clicks::Row& row) {
    ranges_.add(thread, row.numbers);
    for (std::size_t field = 0; field < row.tokens.size(); ++field) {
      tokens_.add(thread, field, clicks::key_of(field, row.tokens[field]));
    }
  }

  /// Nothing old goes until all that is new is on disk. The transform is named last, so a folder
  /// that has one is complete.
  void commit(clicks::Transform transform) {
    transform.add_missing_values(options_.read.missing_values);
    io::ArrayFileWriter file(options_.output_dir / kTransformName, io::kTransformFormat);
    transform.save(file);
    for (io::TextOutput& output : outputs_) output.close();
    for (const std::string& path : existing_outputs(options_)) fs::remove(path);
    for (io::TextOutput& output : outputs_) output.commit();
    file.commit();
    log::info("kept {} seen {} or more",
              count_of(transform.table_rows() - schema_.tokens.size(), "token"),
              count_of(options_.min_count, "time"));
  }

  const comm::Communicator& world_;
  const ClickLog& data_;
  const clicks::Schema& schema_;
  const PreprocessOptions& options_;
  NumberRanges ranges_;
  TokenCounter tokens_;
  std::deque<io::TextOutput> outputs_;
};

}  // namespace

void preprocess(const comm::Cluster& cluster, const PreprocessOptions& options) {
  const comm::Communicator& world = cluster.world;
  comm::on_root(world, [&] { check_outputs(options); });
  const clicks::Schema schema = clicks::Schema::criteo();
  const ClickLog data(
      world, InputFiles::open(comm::Sites::one(cluster), options.data_paths, options.read.files),
      schema, options.read);

  const auto held_out = static_cast<std::size_t>(
      std::llround(options.valid_share * static_cast<double>(data.rows())));
  const Range training{0, data.rows() - held_out};
  if (training.size() < std::max<std::size_t>(options.shards, 1)) {
    throw bad_input("{}: {} would be left for training; lower --valid-share or --shards",
                    data.name(), count_of(training.size(), "row"));
  }
  std::optional<io::File> scratch;
  comm::together(world, [&] { scratch = io::File::scratch(options.read.files.scratch_folder()); });
  Preprocessor(data, schema, options, std::move(scratch).value())
      .run(training, {training.end, data.rows()});
  log::info("wrote {}: {}, {} and {}{}", options.output_dir.string(), kTransformName,
            count_of(training.size(), "training row"), count_of(held_out, "validation row"),
            options.shards > 0 ? ", with " + count_of(options.shards, "shard") : "");
}

}  // namespace rondo::ctr
