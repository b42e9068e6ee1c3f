// What a sweep over labelled data finds beyond its scores, in a size that does not grow with the
// data. The run's log and a test's summary store it alike (docs/report.md).
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "io/arrays.hpp"

namespace rondo::nn {

struct RocPoint {
  double false_positive_rate = 0;
  double true_positive_rate = 0;

  bool operator==(const RocPoint&) const = default;
};

/// The examples whose predictions lie in [from, to).
struct CalibrationBin {
  double from = 0;
  double to = 0;
  double weight = 0;  ///< Their number, if they have no weights.
  // The mean prediction, and the mean label.
  double predicted = 0;
  double observed = 0;
};

/// The most frequent classes of one kind of example.
struct ClassTable {
  struct Row {
    std::string name;
    // Examples that have the class, that were given it, and both.
    std::uint64_t actual = 0;
    std::uint64_t predicted = 0;
    std::uint64_t hits = 0;
  };

  std::string type;
  std::size_t all_classes = 0;
  std::vector<Row> classes;
  /// By actual class, then by predicted class. If some are not listed, a last row and column hold
  /// them together. Empty where an example has several labels.
  std::vector<std::vector<std::uint64_t>> confusion;
};

struct Diagnosis {
  std::vector<RocPoint> roc;
  std::vector<CalibrationBin> calibration;
  std::vector<ClassTable> class_tables;

  /// Adds a key to `object` for each part that is not empty.
  void add_to(io::Json& object) const;
};

}  // namespace rondo::nn
