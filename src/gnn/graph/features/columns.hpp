// Describes the feature columns of a node type: how a graph file stores each, and how a model
// encodes it. `gnn import` chooses the encodings, and a model keeps those of its training graph.
// docs/formats.md defines both exactly.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gnn/graph/features/scale.hpp"
#include "gnn/graph/features/stored_rows.hpp"
#include "table/cells/times.hpp"
#include "table/drift.hpp"

namespace rondo::gnn {

enum class FeatureKind {
  none,      ///< The column is no input of the model.
  numbers,   ///< A number or a vector.
  time,      ///< A date, with or without a time of day.
  category,  ///< One token.
  list,      ///< Any number of tokens.
  words,     ///< Free text, whose words are the tokens.
};

/// Turns a column's cell into features.
struct Encoding {
  FeatureKind kind = FeatureKind::none;

  // These apply to numbers, and to a time, which is one number of seconds. A category with a scale
  // also gives its value as a number, since what looks like codes may have an order.
  std::size_t size = 1;         ///< How many numbers a cell holds.
  std::vector<Scale> scales{};  ///< One for each number, or none if all stay as they are.
  /// What stands for a gap in each number, before it is scaled. A graph file of version 1 has none,
  /// so its models take no gaps.
  std::vector<double> fills{};
  bool marks_gaps = false;  ///< Whether one more feature is 1 for a cell with a gap.
  bool is_flag = false;  ///< Whether the column is 0 or 1, so that any other text counts as a gap.
  std::vector<std::string> gap_words{};  ///< Cells such as "unknown" that count as gaps.

  // Each part of a time adds the sine and the cosine of its angle on the clock.
  bool has_hour = false;
  bool has_weekday = false;
  table::TimeFormat time_format = table::TimeFormat::automatic;

  /// The vocabulary, from the most frequent token down. Other tokens set no feature.
  std::vector<std::string> tokens{};
  /// This many tokens have a feature of their own. Each further one sets two shared features, the
  /// two digits of its number in `base`, which is the quotient-remainder trick (Shi et al., 2020).
  std::size_t own_tokens = 0;
  std::size_t base = 0;
  char separator = ',';  ///< It separates the items of a list without brackets.

  bool has_tokens() const { return kind >= FeatureKind::category; }
  /// Returns the number of features.
  std::size_t width() const;
};

struct FeatureColumn {
  std::string name;       ///< Empty for a table without a header, and for a whole array.
  std::size_t width = 0;  ///< How many columns of the stored matrix it has.
  bool has_gaps = false;  ///< Whether any of those holds a NaN.
  bool has_text = false;
  bool is_dropped = false;  ///< Whether the file lacks its cells, since they only name the nodes.
  Encoding encoding{};
  /// What the graph's cells look like in this encoding. The columns of a bag of words have none.
  std::optional<table::ColumnStatistics> statistics{};

  /// Returns text such as "column 'age'", for a message. `index` is its place among the columns.
  std::string describe(std::size_t index) const;
};

struct FeatureColumns {
  std::vector<FeatureColumn> all;

  /// Reads the JSON text in `array`. Without that array, as in files of the first release, the
  /// columns are one matrix that stays as it is. Throws unless they make `features` features.
  static FeatureColumns load(io::ArraySource& source, const std::string& array,
                             std::size_t features);
  /// Writes nothing if there is no column.
  void save(io::ArraySink& sink, const std::string& array) const;

  bool has_names() const { return all.empty() || !all.front().name.empty(); }
  std::size_t features() const;
  RowLayout layout() const;
  std::vector<ColumnPlace> places() const;
};

}  // namespace rondo::gnn
