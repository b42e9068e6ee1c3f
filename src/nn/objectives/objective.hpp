// An objective holds everything that depends on the kind of label: how logits become predictions,
// the loss and its gradient, the metrics, and how a prediction is printed. The click and graph
// tasks share the objectives (docs/extending.md).
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/matrix_view.hpp"
#include "core/registry.hpp"
#include "nn/objectives/evaluation.hpp"

namespace rondo::nn {

/// Describes what is predicted.
struct Target {
  std::string name{};
  std::string examples = "rows";       ///< Messages use this word for the examples.
  std::vector<std::string> classes{};  ///< These are the class names, if the labels are classes.
  /// How many labelled examples each class has, if that is known.
  std::vector<std::size_t> class_sizes{};
  // If the labels are quantities, these are their mean and deviation in the training rows.
  double mean = 0;
  double deviation = 1;
};

/// Views the labels of a batch of examples.
struct Labels {
  float weight_of(std::size_t example) const { return weights.empty() ? 1 : weights[example]; }

  /// It is contiguous, and [examples × `Objective::label_columns`].
  MatrixView<const float> values;
  /// Each example has a weight. If this is empty, all weights are 1.
  std::span<const float> weights{};
  /// The group of each example, such as a hash of its user, if metrics by group are wanted.
  std::span<const std::uint64_t> groups{};
};

/// Views a network's results for a batch. Both are contiguous, and [examples ×
/// `Objective::outputs`].
struct Outputs {
  MatrixView<const float> logits;
  MatrixView<const float> predictions;
};

/// Returns all elements of a matrix that has no gaps between its rows.
template <class T>
std::span<T> flat(MatrixView<T> matrix) {
  return {matrix.data, matrix.rows * matrix.columns};
}

/// Accumulates an objective's metrics. Each rank adds its own examples.
class Metrics {
 public:
  virtual ~Metrics() = default;

  virtual void add(const Outputs& outputs, const Labels& labels) = 0;
  /// Collective. Fills in the scores over all ranks; `result` has its examples and loss already.
  virtual void finish(const comm::Communicator& comm, Evaluation& result) = 0;

  // Collective. Training metrics that span several steps keep their state in checkpoints, in arrays
  // whose names begin with `prefix`.
  virtual void save(const comm::Communicator& /*comm*/, io::ArraySink& /*sink*/,
                    const std::string& /*prefix*/) const {}
  virtual void load(const comm::Communicator& /*comm*/, io::ArraySource& /*source*/,
                    const std::string& /*prefix*/) {}
};

enum class MetricsMode {
  /// Cheap metrics for the log. Each `add` is one step, and `finish` may follow any of them.
  training,
  /// Exact metrics over a data set, for validation or a test. `finish` is called once.
  evaluation
};

class Objective {
 public:
  struct Units {
    float scale = 1;
    float shift = 0;
  };

  virtual ~Objective() = default;

  /// Returns the number of logits for each example.
  virtual std::size_t outputs() const { return 1; }
  /// Returns the number of floats in an example's label.
  virtual std::size_t label_columns() const { return 1; }

  /// Turns logits into predictions of the same shape, such as probabilities.
  virtual void predict(MatrixView<const float> logits, MatrixView<float> predictions) const = 0;
  /// Returns the logit from which a new model starts, given the mean of the training labels.
  virtual double logit_of(double /*mean_label*/) const { return 0; }
  /// Returns the ONNX operator that does what `predict` does.
  virtual std::string onnx_operator() const = 0;
  /// Returns the units of the predictions: each is shift + scale · (that operator's result).
  virtual Units units() const { return {}; }

  /// Returns the loss, summed over the examples. It is not finite if any logit is not.
  virtual double loss(const Outputs& outputs, const Labels& labels) const = 0;
  /// Writes the gradient of `scale` times that sum with respect to the logits.
  virtual void gradient(const Outputs& outputs, const Labels& labels, float scale,
                        MatrixView<float> gradient) const = 0;

  virtual std::unique_ptr<Metrics> make_metrics(MetricsMode mode) const = 0;

  /// Appends the prediction for one example to a line of text, with a tab before each cell.
  virtual void print(const Outputs& outputs, std::size_t example, std::string& line) const = 0;
  /// Appends the cells that stand for the prediction of an example that could not be read.
  virtual void print_missing(std::string& line) const { line += "\tnan"; }
};

struct ObjectiveKind {
  std::string_view name;
  std::unique_ptr<Objective> (*make)(const Target&);
  bool takes_classes;  ///< Whether its labels are named classes, and not one number for each
                       ///< example.
};

using ObjectiveRegistration = Registration<ObjectiveKind>;

/// Returns the kind that makes a `Class`, which derives from `Objective`.
template <class Class>
ObjectiveKind objective_kind(std::string_view name, bool takes_classes = false) {
  return {name,
          [](const Target& target) -> std::unique_ptr<Objective> {
            return std::make_unique<Class>(target);
          },
          takes_classes};
}

std::span<const ObjectiveKind> objectives();
/// Throws if no objective has this name.
std::unique_ptr<Objective> make_objective(std::string_view name, const Target& target);

}  // namespace rondo::nn
