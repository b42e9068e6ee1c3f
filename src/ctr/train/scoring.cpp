#include "ctr/train/scoring.hpp"

#include <cmath>
#include <iterator>
#include <numeric>

#include <fmt/compile.h>

#include "core/error.hpp"
#include "core/hash.hpp"
#include "core/log.hpp"
#include "core/parallel.hpp"
#include "ctr/data/unknown_tokens.hpp"
#include "io/cells.hpp"
#include "train/auc.hpp"
#include "train/progress_bar.hpp"

namespace rondo::ctr {
namespace {

/// Without a shuffle, a window only has to be long enough for efficient reads.
constexpr std::size_t kWindowRowsPerRank = 4096;

/// Follows a sweep with the cells that its rows carry, for which a batch has no room.
class CarriedCells {
 public:
  explicit CarriedCells(const ClickLog& log) : log_(log) {}

  /// Collective. Those of this rank's `count` rows of the next step. A bad row's is empty.
  std::span<const std::string> next(std::size_t count) {
    // The ranks that share files take a step's rows of those in turn.
    const std::vector<std::size_t> counts = comm::all_gather(log_.readers(), count);
    const std::size_t first =
        std::reduce(counts.begin(), counts.begin() + log_.readers().rank(), rows_done_);
    rows_done_ = std::reduce(counts.begin(), counts.end(), rows_done_);
    cells_.resize(count);
    comm::together(log_.world(), [&] {
      parallel_for(count, 256, [&](Range share) {
        log_.read(share.moved_by(first), [&, i = share.begin](const table::Row* row) mutable {
          cells_[i++] = row != nullptr ? row->carried : std::string_view();
        });
      });
    });
    return cells_;
  }

 private:
  const ClickLog& log_;
  std::size_t rows_done_ = 0;
  std::vector<std::string> cells_;
};

/// Calls `visit(steps_done, batch, probabilities, carried_cells)` for each step.
template <class Visit>
void sweep(ClickModel& model, const ClickLog& log, const SweepOptions& options,
           const Visit& visit) {
  BatchReader reader(log, model.transform(),
                     {options.batch_size, kWindowRowsPerRank * log.world().size(), std::nullopt});
  CarriedCells carried(log);
  UnknownTokens unknown(model.transform());
  std::optional<train::ProgressBar> bar;
  if (options.log_every > 0) bar.emplace(Range{0, reader.steps_per_pass()});
  for (std::size_t step = 0; step < reader.steps_per_pass(); ++step) {
    const Batch batch = reader.read(step);
    std::span<const std::string> cells;
    if (options.has_carried_cells) cells = carried.next(batch.labels.size());
    visit(step + 1, batch, model.predict(batch), cells);
    if (options.counts_unknown_tokens) unknown.add(batch);
    if (bar) bar->update(step + 1);
  }
  if (options.counts_unknown_tokens) std::move(unknown).warn(log);
}

}  // namespace

Evaluation evaluate(ClickModel& model, const ClickLog& log, const SweepOptions& options) {
  const comm::Communicator& world = log.world();
  train::ExactAuc exact;
  train::RunningAuc running;
  train::CalibrationSums calibration;
  train::GroupAuc by_group;
  std::vector<std::uint64_t> groups;
  std::size_t steps = 0;
  std::size_t examples = 0;
  double loss = 0;
  const auto mean_loss = [&] {
    const double weight = calibration.finish(world).weight;
    return comm::sum(world, loss) / weight;
  };
  const auto add = [&](std::size_t done, const Batch& batch, auto probabilities, auto cells) {
    steps = done;
    examples += batch.examples_in_step;
    loss += model.loss().sum(batch.labels, batch.weights);
    exact.add(probabilities, batch.labels, batch.weights);
    calibration.add(probabilities, batch.labels, batch.weights);
    if (options.has_carried_cells) {
      groups.clear();
      for (const std::string& cell : cells) groups.push_back(hash_text(cell));
      by_group.add(groups, probabilities, batch.labels, batch.weights);
    }
    if (options.log_every == 0) return;
    running.add_step(probabilities, batch.labels);
    if (done % options.log_every == 0 && examples < log.counts().rows) {
      log::line(test_line({done, mean_loss(), running.overall(world)}));
    }
  };
  sweep(model, log, options, add);

  auto [auc, average_precision, roc] = std::move(exact).finish(world);
  Evaluation result{
      steps, mean_loss(), auc, average_precision, std::move(roc), calibration.finish(world)};
  if (options.has_carried_cells) result.by_group = std::move(by_group).finish(world);
  return result;
}

void write_predictions(ClickModel& model, const ClickLog& log, const SweepOptions& options,
                       const std::function<void(std::string_view)>& write) {
  std::string text;
  const auto print = [&](std::size_t done, const Batch& batch, auto probabilities, auto ids) {
    text.clear();
    comm::together(log.world(), [&] {
      for (std::size_t i = 0; i < probabilities.size(); ++i) {
        if (!ids.empty()) text += io::as_cell(ids[i]) + '\t';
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
  sweep(model, log, options, print);
}

std::string test_line(const Evaluation& evaluation) {
  return fmt::format("TEST --> batch: {} loss: {:.4f} auc: {:.4f}", evaluation.steps,
                     evaluation.loss, evaluation.auc);
}

}  // namespace rondo::ctr
