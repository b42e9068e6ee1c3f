// Rows from all over a log whose schema is not known yet.
#pragma once

#include <string>
#include <vector>

#include "io/file.hpp"
#include "table/head.hpp"

namespace rondo::table {

struct Sample {
  /// A function of the file's text alone. Throws unless that has columns and a row.
  static Sample take(const Head& head, const io::File& file);

  std::size_t rows() const { return cells.front().size(); }

  char separator = '\t';
  std::vector<std::string> names;               ///< Empty for a column that no header names.
  std::vector<std::vector<std::string>> cells;  ///< By column, in the order of the file.
};

}  // namespace rondo::table
