// The interface between the training loop and a model with its data, like a `LightningModule`.
// Click prediction and the tasks on graphs each implement it.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>

#include "core/timer.hpp"
#include "io/arrays.hpp"
#include "nn/network.hpp"
#include "nn/objectives/evaluation.hpp"
#include "sync/synchronizer.hpp"

namespace rondo::train {

class RootReader;

/// Maps settings, named as in messages to the user, to their values: {"--batch-size", "1000"}.
using Settings = std::map<std::string, std::string>;

/// Settings whose names begin with this may change when a site leaves or joins.
inline constexpr const char* kTrainingData = "the training data";

inline const char* on_or_off(bool is_on) { return is_on ? "on" : "off"; }

/// The loop calls these functions on every rank. A task communicates only among the ranks of its
/// site, but its steps are those of the whole job.
class Task {
 public:
  virtual ~Task() = default;

  virtual nn::Network& network() = 0;
  /// Returns the embedding tables that `row_gradients` are for.
  virtual std::vector<store::ShardedTable*> tables() = 0;
  virtual std::size_t steps_per_pass() const = 0;
  /// Collective. Throws unless the device has room for a step, now that it holds all that lasts.
  virtual void require_room_for_steps() const {}

  /// Collective. Prepares this rank's batch for a step, which depends on the seed and `step` alone.
  /// Returns the number of examples in the step, over all sites.
  virtual std::size_t load_batch(std::size_t step, PhaseTimer& timer) = 0;
  /// Collective. Does the part of the next step's `load_batch` that does not depend on the weights.
  /// The loaded batch stays valid for `compute_loss` and the backward pass. The loop calls it while
  /// a GPU is busy, and does not validate before it loads that step.
  virtual void prefetch_batch(std::size_t step, PhaseTimer& timer) = 0;
  /// Collective. Runs the network on the loaded batch, with dropout drawn from `noise`.
  virtual void forward(const Random& noise) = 0;
  /// Returns the sum of this rank's losses, and sets the output's gradient to that of the loss
  /// times `scale`. The objective runs on the host, so this waits for a GPU.
  virtual double compute_loss(float scale) = 0;
  /// Returns the gradients that the backward pass has left for the embedding tables.
  virtual std::span<const sync::RowGradients> row_gradients() = 0;
  /// Returns whether each site has examples of its own, so that the sites may differ.
  virtual bool differs_by_site() const { return false; }
  /// Collective. If so, this runs the batch of an earlier step forward and backward once more, and
  /// returns the gradients of the embedding rows. It changes no weights and no metrics.
  virtual sync::RowGradients rehearse(std::size_t /*step*/, PhaseTimer& /*timer*/) { return {}; }
  /// Collective. Returns the metrics of the latest steps. Their `details` end the log line.
  virtual nn::Evaluation training_metrics() = 0;

  /// Returns a digest that identifies the validation data, or an empty string if there is none.
  virtual std::string validation_digest() const = 0;
  /// Collective. Evaluates the model on this site's validation data.
  virtual nn::Evaluation validate() = 0;
  /// Returns the model of a warm start, or null. Its weights are validated as pass 0.
  virtual const RootReader* start_file() const { return nullptr; }
  /// Collective over the job. Gives the model and the optimiser the state with which a warm start
  /// begins. Returns the number of updates that have led to that state of the optimiser.
  virtual std::size_t load_start(sync::Synchronizer& /*synchronizer*/) { return 0; }

  // A warm start that holds rows out may end with a refit. Once validation has found the best
  // number of passes, the loop goes back to the start, and makes that many over all rows.

  /// Returns the steps of a pass over all rows, or 0 if the task makes no refit.
  virtual std::size_t steps_per_refit_pass() const { return 0; }
  /// Collective. From this step on, `load_batch` draws from all rows.
  virtual void begin_refit(std::size_t /*step*/) {}

  /// Collective. Returns counters for the summary, summed over the ranks of this site.
  virtual std::map<std::string, std::size_t> counts() = 0;

  /// Describes the data, which a resumed run must share with its checkpoint. The options that it
  /// must share are marked in their declarations.
  virtual Settings fixed_settings() const = 0;
  /// Collective. These save and load all of the task's state except the network's weights. Arrays
  /// that only training needs go under "training/".
  virtual void save(io::ArraySink& sink) = 0;
  virtual void load(io::ArraySource& source) = 0;
};

}  // namespace rondo::train
