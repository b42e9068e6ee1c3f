// The training loop's state, which a checkpoint stores as JSON (docs/formats.md).
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "core/range.hpp"
#include "io/arrays.hpp"
#include "io/file.hpp"
#include "train/task.hpp"

namespace rondo::train {

/// How far a run has come. With the weights and the optimiser's state, it is all that a resume
/// needs: the data's position and every random draw follow from the step.
struct Progress {
  std::size_t step = 0;  ///< The number of completed steps.
  double loss = 0;       ///< The mean loss of the last step.
  double learning_rate = 0;
  Settings fixed_settings;
  /// The values that a resumed run takes for the options that its command leaves out.
  Settings inherited_options;

  // The step that ended the best whole pass, and its score, on the validation data that has this
  // digest. Step 0 stands for the model that a warm start began with.
  std::string validation_digest;
  std::optional<std::size_t> best_step;
  double best_score = 0;
  // The best pass's validation loss, and the lowest of any pass. They are 0 if they are unknown.
  double best_loss = 0;
  double lowest_loss = 0;
  std::size_t passes_since_best = 0;

  /// The steps of the refit that train/task.hpp describes. It is empty until they are known.
  Range refit{};
  std::size_t earlier_updates = 0;  ///< The optimiser had made these before a warm start.

  /// Returns the steps since the weights were those of the start.
  std::size_t steps_since_start() const { return step > refit.begin ? step - refit.begin : step; }
  /// Returns the number of updates that have led to the optimiser's state.
  std::size_t updates() const { return earlier_updates + steps_since_start(); }

  /// The product of all --plateau-factor reductions so far. It multiplies the learning rate.
  double rate_factor = 1;

  /// The step of the checkpoint that `test` and `freeze` should use: this one, or the best.
  std::size_t model_step = 0;

  /// Whether this step is yet to be validated, as it is if a stop interrupted its validation.
  bool is_validation_pending = false;
  /// Whether this step was validated before, on other data, and so has already counted towards
  /// patience and plateaus. It is not stored.
  bool repeats_validation = false;

  /// Says which site of a multi-site job wrote the checkpoint, and how the sites synchronised.
  struct SiteState {
    std::size_t sites = 1;
    std::size_t index = 0;
    std::size_t steps_per_pass = 0;
    /// The link's settings as text. It is empty if the site saved without the others, and so stored
    /// none of the link's state.
    std::string method;
    std::uint64_t lineage = 0;  ///< It is equal in checkpoints of sites that trained together.
  };
  SiteState at_site{};

  /// A site that is a job of its own keeps this to come back to its hub.
  struct HubState {
    std::string memory;  ///< It is the result of `sync::Link::memory`.
    std::size_t rounds = 0;
    std::size_t finished_step = 0;  ///< The run has last finished after this step, if ever.
    /// This many validations in a row have not counted, because a site was absent.
    std::size_t incomplete_validations = 0;
  };
  HubState at_hub{};

  void forget_best() {
    best_step.reset();
    passes_since_best = 0;
  }

  static Progress load(const io::ArraySource& source);
  /// Reads the progress from a checkpoint without verifying the file. Returns `nullopt` if it
  /// cannot.
  static std::optional<Progress> peek(const io::Path& path);
  void save(io::ArraySink& sink) const;
};

}  // namespace rondo::train
