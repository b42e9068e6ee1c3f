#include "rondo/ctr/scoring.hpp"

#include <cmath>
#include <iterator>

#include <fmt/compile.h>

#include "rondo/core/error.hpp"
#include "rondo/core/log.hpp"
#include "rondo/train/auc.hpp"
#include "rondo/train/progress_bar.hpp"

namespace rondo::ctr {
namespace {

/// Without a shuffle, a window only has to be long enough for efficient reads.
constexpr std::size_t kWindowRowsPerRank = 4096;

/// Calls `visit(steps_done, batch, probabilities)` for each step.
template <class Visit>
void sweep(ClickModel& model, const ClickLog& log, std::size_t batch_size, bool shows_bar,
           const Visit& visit) {
  BatchReader reader(log, model.transform(),
                     {batch_size, kWindowRowsPerRank * log.world().size(), std::nullopt});
  std::optional<train::ProgressBar> bar;
  if (shows_bar) bar.emplace(Range{0, reader.steps_per_pass()});
  for (std::size_t step = 0; step < reader.steps_per_pass(); ++step) {
    const Batch batch = reader.read(step);
    visit(step + 1, batch, model.predict(batch));
    if (bar) bar->update(step + 1);
  }
}

}  // namespace

Evaluation evaluate(ClickModel& model, const ClickLog& log, std::size_t batch_size,
                    std::size_t log_every) {
  const comm::Communicator& world = log.world();
  const bool logs = log_every > 0;
  train::ExactAuc exact;
  train::RunningAuc running;
  std::size_t steps = 0;
  std::size_t examples = 0;
  double loss = 0;
  const auto mean_loss = [&] { return comm::sum(world, loss) / static_cast<double>(examples); };
  sweep(model, log, batch_size, logs,
        [&](std::size_t done, const Batch& batch, auto probabilities) {
          steps = done;
          examples += batch.examples_in_step;
          loss += model.loss().sum(batch.labels);
          exact.add(probabilities, batch.labels);
          if (!logs) return;
          running.add_step(probabilities, batch.labels);
          if (done % log_every == 0 && examples < log.counts().rows) {
            log::line(test_line({done, mean_loss(), running.overall(world)}));
          }
        });
  return {steps, mean_loss(), std::move(exact).finish(world)};
}

void write_predictions(ClickModel& model, const ClickLog& log, std::size_t batch_size,
                       const std::function<void(std::string_view)>& write) {
  std::string text;
  const auto print = [&](std::size_t done, const Batch& batch, auto probabilities) {
    text.clear();
    comm::together(log.world(), [&] {
      for (std::size_t i = 0; i < probabilities.size(); ++i) {
        const float click = probabilities[i];
        if (std::isnan(batch.labels[i])) {
          text += "nan\tnan\n";
        } else if (std::isnan(click)) {
          throw failure("{}: a prediction in batch {} is not finite", log.name(), done);
        } else {
          // The shortest digits that read back as the same float.
          fmt::format_to(std::back_inserter(text), FMT_COMPILE("{}\t{}\n"), 1 - click, click);
        }
      }
    });
    comm::stream_to_root(log.world(), text, write);
  };
  sweep(model, log, batch_size, /*shows_bar=*/false, print);
}

std::string test_line(const Evaluation& evaluation) {
  return fmt::format("TEST --> batch: {} loss: {:.4f} auc: {:.4f}", evaluation.steps,
                     evaluation.loss, evaluation.auc);
}

}  // namespace rondo::ctr
