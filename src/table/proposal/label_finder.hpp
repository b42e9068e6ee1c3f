// Finds the label among the columns of a sample, by its name or because it has two values, and
// works out which of those values means a click.
#pragma once

#include <string>

#include "table/schema.hpp"

namespace rondo::table {

/// Rows from all over a log whose schema is not known yet.
struct Sample {
  std::size_t rows() const { return cells.front().size(); }

  io::DecimalMark decimal_mark;
  std::vector<std::string> names;               ///< Empty for a column that no header names.
  std::vector<std::vector<std::string>> cells;  ///< By column, in the order of the file.
};

struct FoundLabel {
  std::size_t column;
  /// If the column has more or fewer than two values, all are listed as negative, for the user to
  /// sort.
  LabelValues values;
  std::string reason;
};

/// `wanted` is a name, a position from 1, or empty. Throws, naming `file`, if it cannot tell.
FoundLabel find_label(const Sample& sample, const std::string& wanted, const std::string& file);

}  // namespace rondo::table
