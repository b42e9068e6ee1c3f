#include "ctr/train/scoring.hpp"

#include <cmath>
#include <numeric>

#include "core/error.hpp"
#include "core/hash.hpp"
#include "core/log.hpp"
#include "core/parallel.hpp"
#include "io/cells.hpp"
#include "nn/objectives/evaluator.hpp"
#include "train/progress_bar.hpp"

namespace rondo::ctr {
namespace {

/// Without a shuffle, a window only has to be long enough for efficient reads.
constexpr std::size_t kWindowRowsPerRank = 4096;

/// Collective. Runs the model over the log, and calls `visit(steps_done, batch, logits,
/// carried_cells)` for each step.
template <class Visit>
void for_each_batch(ClickModel& model, const ClickLog& log, const ScanOptions& options,
                    const Visit& visit) {
  BatchReader reader(log,
                     {options.batch_size, kWindowRowsPerRank * log.world().size(), std::nullopt});
  std::optional<train::ProgressBar> bar;
  if (options.log_every > 0) bar.emplace(Range{0, reader.steps_per_pass()});
  Batch batch;
  for (std::size_t step = 0; step < reader.steps_per_pass(); ++step) {
    reader.read(step, batch);
    model.network.forward(model.gather(batch));
    visit(step + 1, batch, model.network.logits(), std::span(batch.carried));
    if (bar) bar->update(step + 1);
  }
}

}  // namespace

nn::Evaluation evaluate(ClickModel& model, const ClickLog& log, const ScanOptions& options,
                        std::size_t* steps) {
  nn::Evaluator exact(*model.objective, nn::MetricsMode::evaluation);
  nn::Evaluator running(*model.objective, nn::MetricsMode::training);
  std::vector<std::uint64_t> groups;
  std::size_t examples = 0;
  for_each_batch(model, log, options,
                 [&](std::size_t done, const Batch& batch, auto logits, auto cells) {
                   if (steps != nullptr) *steps = done;
                   examples += batch.examples_in_step;
                   groups.resize(cells.size());
                   std::ranges::transform(cells, groups.begin(),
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
                       const std::function<void(std::string_view)>& write) {
  std::string text;
  Buffer<float> predictions;
  for_each_batch(
      model, log, options, [&](std::size_t done, const Batch& batch, auto logits, auto ids) {
        const nn::Outputs outputs = nn::predict(*model.objective, logits, predictions);
        text.clear();
        comm::together(log.world(), [&] {
          for (std::size_t i = 0; i < batch.size(); ++i) {
            const std::size_t start = text.size();
            if (!ids.empty()) text += io::as_cell(ids[i]);
            if (batch.is_bad(i)) {
              model.objective->print_missing(text);
            } else if (std::isnan(outputs.predictions(i, 0))) {
              throw failure("{}: a prediction in batch {} is not finite", log.name(), done);
            } else {
              model.objective->print(outputs, i, text);
            }
            if (ids.empty()) text.erase(start, 1);  // The line needs no tab before its first cell.
            text += '\n';
          }
        });
        comm::stream_to_root(log.world(), text, write);
      });
}

std::string test_line(std::size_t steps, const nn::Evaluation& evaluation) {
  return fmt::format("TEST --> batch: {} loss: {:.4f}{}", steps, evaluation.loss,
                     evaluation.format(evaluation.printed));
}

}  // namespace rondo::ctr
