// Runs a trained model over a log, in the order of its rows, to evaluate it or to predict.
#pragma once

#include "ctr/data/click_log.hpp"
#include "ctr/train/click_model.hpp"

namespace rondo::ctr {

struct ScanOptions {
  std::size_t batch_size = 0;
  /// It logs the metrics so far after this many steps, or never if it is 0.
  std::size_t log_every = 0;
  std::optional<table::Column> shuffled_column{};  ///< If it is set, rows swap their values of it.
};

/// Returns a batch's labels in the form that objectives take.
inline nn::Labels labels_of(const Batch& batch) {
  return {{batch.labels.data(), batch.size(), batch.labels_per_row}, batch.weights.span()};
}

/// Collective. Returns the metrics over all rows, and by group if the log carries a column.
/// `steps`, if given, receives the number of batches.
nn::Evaluation evaluate(ClickModel& model, const ClickLog& log, const ScanOptions& options,
                        std::size_t* steps = nullptr);

/// Collective. Runs over the log once more for each feature column, with that column shuffled, and
/// adds the rise of each loss to `result`, which is the evaluation of the log as it is.
void add_importance(ClickModel& model, const ClickLog& log, std::size_t batch_size,
                    nn::Evaluation& result);

/// Collective. Writes each row's carried columns and its prediction, in the format that the name of
/// `path` says.
void write_predictions(ClickModel& model, const ClickLog& log, const ScanOptions& options,
                       const io::Path& path);

/// Returns a line such as "TEST --> batch: 100 loss: 0.4923 auc: 0.7302".
std::string test_line(std::size_t steps, const nn::Evaluation& evaluation);

}  // namespace rondo::ctr
