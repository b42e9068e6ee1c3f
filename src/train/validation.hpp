// Validates the model between steps, combines the results of all sites, and keeps track of the best
// pass.
#pragma once

#include "train/job.hpp"
#include "train/progress.hpp"
#include "train/run_log.hpp"

namespace rondo::train {

/// All functions that are not const are collective over all sites.
class Validation : RunParts {
 public:
  Validation(const RunParts& parts, Progress& progress, RunLog& run_log)
      : RunParts(parts), progress_(progress), run_log_(run_log) {}

  /// Returns the result over all sites. If a request to stop interrupts it, it returns nothing, and
  /// marks the validation as pending.
  ///
  /// It also returns nothing if a site with rows of its own is absent, since that score cannot be
  /// compared with others. A run must not end on such passes, so this waits for all sites if it
  /// `is_last`, or if --patience of them have come in a row.
  std::optional<nn::Evaluation> evaluate(bool is_last);
  /// Logs a result, and passes it to the context's listener. Returns whether that ends the run.
  bool report(const nn::Evaluation& result, std::size_t pass, bool is_best);

  /// Returns the best pass's scores by their keys in the summary.
  const std::map<std::string, double>& best_figures() const { return best_figures_; }
  /// Returns what is wrong with the best pass's predictions, or empty text.
  const std::string& best_flaw() const { return best_flaw_; }

 private:
  std::optional<nn::Evaluation> evaluate_here();
  /// Merges the figures of all sites, of which each site's first rank gives its own.
  sync::Outcome over_sites(const char* purpose, sync::Figures mine, bool needs_all = false);

  Progress& progress_;
  RunLog& run_log_;
  std::map<std::string, double> best_figures_;
  std::string best_flaw_;
};

}  // namespace rondo::train
