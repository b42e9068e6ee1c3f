// Detects the separator and the header of delimited text from its first lines. Click logs, graph
// tables and all other delimited files go through this one function, and differ only in the hints
// that their readers give.
//
// The separator is the candidate that splits the most lines into equally many cells. Lines at the
// top that do not have the shape of the rows are a title. The next line is the header if the caller
// recognises it, or else if it looks unlike the values below it, as a word above numbers does.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "io/cells.hpp"

namespace rondo::io {

/// What the caller knows about a file before it is read.
struct FormHints {
  std::optional<char> separator{};  ///< If it is given, it is not detected.
  char preferred_separator = '\t';  ///< It wins a tie.
  bool allows_spaces = false;       ///< Whether spaces may separate cells if nothing else does.
  /// The number of columns that the caller needs. Further cells do not speak for a separator. With
  /// 0, which means unknown, a tie goes to the separator that gives more columns.
  std::size_t width = 0;

  /// Says whether these cells are the header, or returns nothing to let the values below decide.
  /// Without this function, no header is looked for.
  std::function<std::optional<bool>(Cells)> is_header{};
  /// Whether `is_header` knows every name, so that it is also asked about lines that look like a
  /// title. A header of the wrong width is then reported as such.
  bool knows_all_names = false;
  /// Returns whether a word is a usual column name. Set it for tables of categories, where a word
  /// that never recurs in a column of few values counts as a name too. Among ids that means
  /// nothing.
  std::function<bool(std::string_view)> is_usual_name{};
};

struct TextForm {
  DecimalMark decimal_mark() const {
    return separator == ';' ? DecimalMark::point_or_comma : DecimalMark::point;
  }

  char separator = '\t';
  std::size_t width = 0;          ///< The usual number of cells in a line.
  std::size_t filled = 0;         ///< The mean number of those that are not empty.
  std::size_t fitting_lines = 0;  ///< The number of lines that speak for the separator.
  std::size_t title_lines = 0;    ///< The lines above the header, or above where it would be.
  bool has_header = false;
};

TextForm detect_form(std::span<const std::string_view> lines, const FormHints& hints);

}  // namespace rondo::io
