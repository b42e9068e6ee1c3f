#include "ctr/train/scoring.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/hash.hpp"
#include "core/log.hpp"
#include "ctr/data/batch_reader.hpp"
#include "ctr/data/column_shuffler.hpp"
#include "ctr/train/device_batch.hpp"
#include "ctr/train/prediction_encoder.hpp"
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
  std::optional<ColumnShuffler> shuffler;
  if (options.shuffled_column)
    shuffler.emplace(log, model.transform, *options.shuffled_column, options.batch_size);
  DeviceBatch batch(model.network.device());
  for (std::size_t step = 0; step < reader.steps_per_pass(); ++step) {
    batch.assign([&](Batch& rows) {
      reader.read(step, rows);
      if (shuffler) shuffler->apply(step, rows);
    });
    model.network.forward(batch.with_embeddings(model.table.gather(batch.ids())));
    visit(step + 1, batch.on_host(), model.network.logits());
    if (bar) bar->update(step + 1);
  }
}

}  // namespace

nn::Evaluation evaluate(ClickModel& model, const ClickLog& log, const ScanOptions& options,
                        std::size_t* steps) {
  nn::TargetsEvaluator exact(model.targets, nn::MetricsMode::evaluation);
  nn::TargetsEvaluator running(model.targets, nn::MetricsMode::training);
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

void add_importance(ClickModel& model, const ClickLog& log, std::size_t batch_size,
                    nn::Evaluation& result) {
  for (const table::Column& column : model.transform.schema().columns()) {
    if (!is_feature(column.kind)) continue;
    const nn::Evaluation shuffled =
        evaluate(model, log, {.batch_size = batch_size, .shuffled_column = column});
    result.diagnosis.importance[column.name] = shuffled.loss - result.loss;
    for (std::size_t i = 0; nn::Evaluation & target : result.targets) {
      const double rise = shuffled.targets[i++].loss - target.loss;
      if (target.weight > 0) target.diagnosis.importance[column.name] = rise;
    }
  }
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
        const nn::Outputs outputs{logits, model.targets.predict(logits, predictions)};
        bytes.clear();
        comm::together(world, [&] {
          for (std::size_t i = 0; i < batch.size(); ++i) {
            const std::span values(outputs.predictions.row(i), logits.columns);
            if (!batch.is_bad(i) &&
                !std::ranges::all_of(values, [](float x) { return std::isfinite(x); }))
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
