// Sweeps of a trained model over a log, in the order of its rows. All are collective.
#pragma once

#include <functional>

#include "rondo/ctr/click_log.hpp"
#include "rondo/ctr/click_model.hpp"

namespace rondo::ctr {

struct Evaluation {
  std::size_t steps = 0;
  double loss = 0;
  double auc = 0;  ///< Exact. NaN if the rows are all of one class.
};

/// The mean loss and the AUC over all rows. Logs the figures so far every `log_every` steps, if not
/// 0.
Evaluation evaluate(ClickModel& model, const ClickLog& log, std::size_t batch_size,
                    std::size_t log_every);

/// Calls `write` on rank 0 with a line for each row: P(no click), a tab, P(click).
void write_predictions(ClickModel& model, const ClickLog& log, std::size_t batch_size,
                       const std::function<void(std::string_view)>& write);

/// "TEST --> batch: 100 loss: 0.4923 auc: 0.7302"
std::string test_line(const Evaluation& evaluation);

}  // namespace rondo::ctr
