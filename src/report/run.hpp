// Reads a run's JSON-lines log, or a test's summary, into the values that the report draws.
#pragma once

#include <limits>
#include <map>
#include <optional>
#include <vector>

#include "io/file.hpp"

namespace rondo::report {

/// Stands for a figure that is not known. The page shows it as a dash.
inline constexpr double kNone = std::numeric_limits<double>::quiet_NaN();

/// Returns the value of `key`, or `fallback` if the map has none.
template <class T>
T value_or(const std::map<std::string, T>& map, const std::string& key, T fallback = {}) {
  return map.contains(key) ? map.at(key) : fallback;
}

struct Point {
  double x = 0;
  double y = 0;
};
using Points = std::vector<Point>;

/// The curves and tables of one evaluation, which is a validation or a test.
struct Result {
  /// The examples whose predictions lie in one interval: their total weight, and their mean
  /// predicted and observed rates.
  struct Bin {
    double weight, predicted, observed;
  };
  /// The numbers of examples that have a class, that were predicted to have it, and both.
  struct Class {
    std::string name;
    double actual, predicted, hits;
  };
  /// The most frequent classes of one label or node type.
  struct ClassTable {
    std::string type;
    double all_classes = 0;
    std::vector<Class> classes;
    /// Counts by [actual][predicted] class, perhaps with one more row and column for all other
    /// classes. It is empty if a node can have several labels.
    std::vector<std::vector<double>> confusion;
  };

  Points roc;
  std::vector<Bin> calibration;
  std::vector<ClassTable> class_tables;
  std::vector<Bin> fit;  ///< For a quantity, these have its mean prediction and its mean label.
  std::map<std::string, double> importance;  ///< For each column, the rise of the loss without it.
  std::map<std::string, double> figures;
  /// If the model has several targets, these are their own results, each with its `target_name`.
  std::vector<Result> targets;
  std::string target_name;
  std::string flaw;  ///< This is empty, or words such as "predicts the same labels for all nodes".
};

struct Test {
  std::string name;  ///< The page's name for it, which the reader leaves empty.
  std::string model;
  std::string data;
  Result result;
};

/// Seconds by phase, and within a phase by rank. All phases have the same number of ranks.
using PhaseSeconds = std::map<std::string, std::vector<double>>;

/// A training run, which takes several `train` commands if it was resumed. A step that a resume has
/// repeated appears once.
struct Run {
  struct Validation {
    double step = 0;
    double loss = 0;
    std::string metric;
    double score = 0;
    std::map<std::string, double> other_scores;
    Result result;
  };

  /// Consecutive rounds between sites, in which the same sites took part.
  struct Rounds {
    double first, last;
    double step;  ///< They had ended by this step.
    std::vector<std::string> sites, absent;
    double sent_bytes, received_bytes;
  };

  std::string name;   ///< The page's name for it, which the reader leaves empty.
  std::string began;  ///< The time of the first command.
  std::size_t commands = 0;
  double step = 0;
  double seconds = 0;  ///< The sum over all commands.

  // These describe the latest command.
  std::map<std::string, std::string> settings;
  std::string outcome;  ///< This is empty while it runs, and after it was killed.
  std::string reason;
  double ranks = 0;
  double last_step = 0;

  // In these curves, x is the step.
  Points loss, rate, validation_loss;
  Points examples, throughput;  ///< Both have the same steps, and cover the time since the last.
  std::map<std::string, Points> metrics, scores;  ///< These are from training and validation.

  /// The validation of the checkpoint that `test` and `freeze` would use, or else the latest one.
  std::optional<Validation> validation;
  /// The sum over the latest commands that had the same number of ranks.
  PhaseSeconds phase_seconds;
  std::vector<Rounds> rounds;
  /// Says which lines of the log were unreadable, if any.
  std::string warning;
};

/// Reads a run from its folder or its log, and skips damaged lines. Throws if there is no log, or
/// if it has a newer format.
Run read_run(const io::Path& path);
/// Throws unless the file is one that `test --summary` wrote.
Test read_test(const io::Path& path);

}  // namespace rondo::report
