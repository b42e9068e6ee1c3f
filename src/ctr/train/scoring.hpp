// Sweeps of a trained model over a log, in the order of its rows. All are collective.
#pragma once

#include <functional>
#include <optional>

#include "ctr/data/click_log.hpp"
#include "ctr/train/click_model.hpp"
#include "train/calibration.hpp"
#include "train/group_auc.hpp"

namespace rondo::ctr {

struct SweepOptions {
  std::size_t batch_size = 0;
  std::size_t log_every = 0;  ///< Steps between log lines with the figures so far. 0 is none.
  /// Whether the log's rows carry a cell: their group in `evaluate`, their id in
  /// `write_predictions`.
  bool has_carried_cells = false;
  bool counts_unknown_tokens = true;  ///< To warn of them at the end.
};

/// Over all rows, each counting by its weight if the log has those.
struct Evaluation {
  std::size_t steps = 0;
  double loss = 0;               ///< The mean.
  double auc = 0;                ///< Exact. NaN if the rows are all of one class.
  double average_precision = 0;  ///< Likewise.
  std::vector<train::RocPoint> roc;
  train::Calibration calibration;
  std::optional<train::GroupAuc::Result> by_group;

  train::Diagnosis diagnosis() const { return {roc, calibration.bins, {}}; }
};

Evaluation evaluate(ClickModel& model, const ClickLog& log, const SweepOptions& options);

/// Calls `write` on rank 0 with a line for each row: any id, P(no click) and P(click), with tabs
/// between them.
void write_predictions(ClickModel& model, const ClickLog& log, const SweepOptions& options,
                       const std::function<void(std::string_view)>& write);

/// "TEST --> batch: 100 loss: 0.4923 auc: 0.7302"
std::string test_line(const Evaluation& evaluation);

}  // namespace rondo::ctr
