// Defines the charts and tables that an evaluation produces besides its scores. Their size does not
// grow with the data. The run's log and a test's summary store them as the same JSON
// (docs/report.md).
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "io/arrays.hpp"

namespace rondo::nn {

struct RocPoint {
  double false_positive_rate = 0;
  double true_positive_rate = 0;

  bool operator==(const RocPoint&) const = default;
};

/// Summarises the examples whose predictions lie in [from, to).
struct CalibrationBin {
  double from = 0;
  double to = 0;
  double weight = 0;  ///< This is the sum of their weights, or their number if they have none.
  // These are the mean prediction and the mean label.
  double predicted = 0;
  double observed = 0;
};

/// Summarises the examples for which a similar quantity is predicted: the sum of their weights,
/// their mean prediction and their mean label.
struct FitBin {
  double weight = 0;
  double predicted = 0;
  double observed = 0;
};

/// Lists the most frequent classes of one target, such as a node type.
struct ClassTable {
  struct Row {
    std::string name;
    // These count the examples that have the class, those that it is predicted for, and those with
    // both.
    std::uint64_t actual = 0;
    std::uint64_t predicted = 0;
    std::uint64_t hits = 0;
  };

  std::string type;
  std::size_t all_classes = 0;
  std::vector<Row> classes;
  /// The confusion matrix has a row for each actual class, and a column for each predicted one.
  /// Classes that are not listed share a last row and column. It is empty if examples can have
  /// several labels.
  std::vector<std::vector<std::uint64_t>> confusion;
};

struct Diagnosis {
  std::vector<RocPoint> roc;
  std::vector<CalibrationBin> calibration;
  std::vector<ClassTable> class_tables;
  std::vector<FitBin> fit{};
  /// For each column of a table, how much the loss rises if its values are shuffled.
  std::map<std::string, double> importance{};

  /// Adds a key to `object` for each part that is not empty.
  void add_to(io::Json& object) const;
};

}  // namespace rondo::nn
