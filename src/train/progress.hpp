#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "io/arrays.hpp"
#include "io/file.hpp"
#include "train/task.hpp"

namespace rondo::train {

/// How far a run has come. With the weights and the optimiser's state, it is all that a resume
/// needs: the data's position and every random draw follow from the step.
struct Progress {
  std::size_t step = 0;  ///< Steps done.
  double loss = 0;       ///< The mean of the last one.
  double learning_rate = 0;
  Settings fixed_settings;

  // The best whole pass on the validation data that has this digest. Step 0 is a warm start's
  // model.
  std::string validation_digest;
  std::optional<std::size_t> best_step;
  double best_score = 0;
  // That pass's validation loss, and the lowest of any pass. They are 0 if they are unknown.
  double best_loss = 0;
  double lowest_loss = 0;
  std::size_t passes_since_best = 0;

  /// What plateaus have left of the rate.
  double rate_share = 1;

  /// The checkpoint that `test` and `freeze` should use: this one, or the best.
  std::size_t model_step = 0;

  /// The run was stopped before it had validated this step.
  bool owes_validation = false;
  /// This step was validated before, on other data, and has counted towards patience and plateaus
  /// already. It is not stored.
  bool repeats_validation = false;

  /// Of a job at several sites.
  struct AtSite {
    std::size_t sites = 1;
    std::size_t index = 0;
    std::size_t steps_per_pass = 0;
    std::string method;  ///< Empty if the site saved by itself, and only its weights.
    std::uint64_t lineage = 0;
  };
  AtSite at_site{};

  void forget_best() {
    best_step.reset();
    passes_since_best = 0;
  }

  static Progress load(const io::ArraySource& source);
  /// That of a checkpoint that need not be intact, if it can be read.
  static std::optional<Progress> peek(const io::Path& path);
  void save(io::ArraySink& sink) const;
};

}  // namespace rondo::train
