// What the report knows of runs and tests, as read from their files.
#pragma once

#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/file.hpp"

namespace rondo::report {

/// Longer lines of a log, and longer summaries, are not Rondo's.
inline constexpr std::size_t kMaxRecordBytes = 8U << 20U;

/// A figure that is not known.
inline constexpr double kNone = std::numeric_limits<double>::quiet_NaN();

struct Point {
  double x = 0;
  double y = 0;
};
using Points = std::vector<Point>;

/// A model on labelled data: a validation, or a test.
struct Result {
  struct Bin {
    double from, to, weight, predicted, observed;
  };
  struct Class {
    std::string name;
    double actual, predicted, hits;
  };
  struct ClassTable {
    std::string type;
    double all_classes = 0;
    std::vector<Class> classes;
    /// Empty, or square with a row for each class and perhaps one for all others.
    std::vector<std::vector<double>> confusion;
  };

  Points roc;
  std::vector<Bin> calibration;
  std::vector<ClassTable> class_tables;
  std::string flaw;  ///< Such as "predicts the same labels for all nodes". Empty if there is none.
};

struct Test {
  std::string model;
  std::string data;
  std::map<std::string, double> figures;
  Result result;
};

/// Of the steps that count: those that a resume has repeated appear once.
struct Run {
  /// The one of the model that the folder stands for, or else the latest.
  struct Validation {
    double step = 0;
    double loss = 0;
    std::string metric;
    double score = 0;
    std::map<std::string, double> other_scores;
    Result result;
  };

  // As of the latest command.
  std::map<std::string, std::string> settings;
  std::string began;    ///< The first command's time.
  std::string outcome;  ///< Empty while it runs, and after a kill.
  std::string reason;
  double ranks = 0;
  double last_step = 0;

  std::size_t commands = 0;
  double step = 0;
  double seconds = 0;  ///< Over all commands.

  // By step.
  Points loss, rate, validation_loss;
  Points examples, throughput;  // At the same steps, and since the one before.
  std::map<std::string, Points> metrics, scores;

  std::optional<Validation> validation;
  /// By phase, then by rank; over the latest commands that had as many ranks.
  std::map<std::string, std::vector<double>> phase_seconds;
  /// What is wrong with the log, if anything.
  std::string warning;
};

/// `path` is a run's folder, or the log itself.
io::Path log_path_of(const io::Path& path);
/// Passes over damaged lines. Throws if there is no log, or one of a later format.
Run read_run(const io::Path& path);
/// Throws unless it is a summary of `test`.
Test read_test(const io::Path& path);

}  // namespace rondo::report
