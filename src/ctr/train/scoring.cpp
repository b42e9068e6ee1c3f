#include "ctr/train/scoring.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/error.hpp"
#include "core/hash.hpp"
#include "core/log.hpp"
#include "ctr/data/batch_reader.hpp"
#include "ctr/train/device_batch.hpp"
#include "io/cells.hpp"
#include "nn/objectives/evaluator.hpp"
#include "train/progress_bar.hpp"

namespace rondo::ctr {
namespace {

/// Without a shuffle, a window only has to be long enough for efficient reads.
constexpr std::size_t kWindowBytesPerRank = 512U << 10U;

/// Collective. Runs the model over the log, and calls `visit(steps_done, batch, logits)` after each
/// step.
template <class Visit>
void for_each_batch(ClickModel& model, const ClickLog& log, const ScanOptions& options,
                    const Visit& visit) {
  const std::size_t window_rows = kWindowBytesPerRank * log.world().size() / log.row_bytes();
  BatchReader reader(log, {options.batch_size, window_rows, std::nullopt});
  std::optional<train::ProgressBar> bar;
  if (options.log_every > 0) bar.emplace(Range{0, reader.steps_per_pass()});
  DeviceBatch batch(model.network.device());
  for (std::size_t step = 0; step < reader.steps_per_pass(); ++step) {
    batch.assign([&](Batch& rows) { reader.read(step, rows); });
    model.network.forward(batch.with_embeddings(model.table.gather(batch.ids())));
    visit(step + 1, batch.on_host(), model.network.logits());
    if (bar) bar->update(step + 1);
  }
}

/// Turns examples' ids and predictions into the bytes that the output's writer takes.
class PredictionEncoder {
 public:
  PredictionEncoder(const ClickModel& model, const ClickLog& log, const io::Path& path)
      : objective_(*model.objective),
        path_(path),
        ids_(log.carried_columns().size()),
        missing_(objective_.outputs(), std::numeric_limits<float>::quiet_NaN()) {
    if (io::table_format_of(path) == io::TableFormat::lines) return;
    table_.emplace(path,
                   table::OutputColumns{log.carried_columns(), {model.transform.schema().label}});
  }

  std::unique_ptr<table::TableWriter> open_writer() const {
    return table_ ? table::TableWriter::open(*table_) : table::TableWriter::open_lines(path_);
  }

  void append(const Batch& batch, const nn::Outputs& outputs, std::size_t i, std::string& bytes) {
    std::ranges::copy(std::span(batch.carried).subspan(i * ids_.size(), ids_.size()), ids_.begin());
    if (table_) {
      const float* const values = batch.is_bad(i) ? missing_.data() : outputs.predictions.row(i);
      return table_->append(bytes, ids_, {values, missing_.size()});
    }
    const std::size_t start = bytes.size();
    for (const std::string_view id : ids_) (bytes += '\t') += io::as_cell(id);
    if (batch.is_bad(i)) {
      objective_.print_missing(bytes);
    } else {
      objective_.print(outputs, i, bytes);
    }
    bytes.erase(start, 1);  // The line needs no tab before its first cell.
    bytes += '\n';
  }

 private:
  const nn::Objective& objective_;
  io::Path path_;
  std::optional<table::TableEncoder> table_;  // Without it, the output is lines.
  std::vector<std::string_view> ids_;
  std::vector<float> missing_;
};

}  // namespace

nn::Evaluation evaluate(ClickModel& model, const ClickLog& log, const ScanOptions& options,
                        std::size_t* steps) {
  nn::Evaluator exact(*model.objective, nn::MetricsMode::evaluation);
  nn::Evaluator running(*model.objective, nn::MetricsMode::training);
  std::vector<std::uint64_t> groups;
  std::size_t examples = 0;
  for_each_batch(model, log, options,
                 [&](std::size_t done, const Batch& batch, MatrixView<const float> logits) {
                   if (steps != nullptr) *steps = done;
                   examples += batch.examples_in_step;
                   groups.resize(batch.carried.size());
                   std::ranges::transform(batch.carried, groups.begin(),
                                          [](const auto& cell) { return hash_text(cell); });
                   nn::Labels labels = labels_of(batch);
                   labels.groups = groups;
                   exact.add(logits, labels);
                   if (options.log_every == 0) return;
                   running.add(logits, labels);
                   if (done % options.log_every != 0 || examples == log.counts().rows) return;
                   nn::Evaluation so_far = running.finish(log.world());
                   so_far.loss = exact.mean_loss(log.world());
                   log::line(test_line(done, so_far));
                 });
  return exact.finish(log.world());
}

void write_predictions(ClickModel& model, const ClickLog& log, const ScanOptions& options,
                       const io::Path& path) {
  const comm::Communicator& world = log.world();
  PredictionEncoder encoder(model, log, path);
  std::unique_ptr<table::TableWriter> writer;
  comm::on_root(world, [&] { writer = encoder.open_writer(); });
  std::string bytes;
  Buffer<float> predictions;
  for_each_batch(
      model, log, options,
      [&](std::size_t done, const Batch& batch, MatrixView<const float> logits) {
        const nn::Outputs outputs = nn::predict(*model.objective, logits, predictions);
        bytes.clear();
        comm::together(world, [&] {
          for (std::size_t i = 0; i < batch.size(); ++i) {
            if (!batch.is_bad(i) && std::isnan(outputs.predictions(i, 0)))
              throw failure("{}: a prediction in batch {} is not finite", log.name(), done);
            encoder.append(batch, outputs, i, bytes);
          }
        });
        comm::stream_to_root(world, bytes, [&](std::string_view some) { writer->write(some); });
      });
  comm::on_root(world, [&] { writer->commit(); });
}

std::string test_line(std::size_t steps, const nn::Evaluation& evaluation) {
  return fmt::format("TEST --> batch: {} loss: {:.4f}{}", steps, evaluation.loss,
                     evaluation.format(evaluation.printed));
}

}  // namespace rondo::ctr
