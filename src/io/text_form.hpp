// Detects the separator and the header of delimited text from its first rows. Click logs, graph
// tables and all other delimited files go through this one function, and differ only in the hints
// that their readers give.
//
// The separator is the candidate that splits the most lines into equally many cells. Lines at the
// top that do not have the shape of the rows are a title. The next line is the header if the caller
// recognises it, or else if it looks unlike the values below it, as a word above numbers does.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/range.hpp"
#include "io/cell_splitter.hpp"
#include "io/line_reader.hpp"

namespace rondo::io {

/// What the caller knows about a file before it is read.
struct FormHints {
  std::optional<char> separator{};  ///< If it is given, it is not detected.
  /// The dialect of related files, such as those that a model was trained on. It decides whatever
  /// this file leaves open.
  Dialect usual{};
  bool allows_spaces = false;  ///< Whether spaces may separate cells if nothing else does.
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
  CellSplitter splitter() const { return CellSplitter(dialect, width); }

  Dialect dialect;
  std::size_t width = 0;  ///< The header's number of cells, or else the usual one. 0 without rows.
  std::size_t rows = 0;   ///< The number of rows in the head that are not blank.
  std::size_t fitting_rows = 0;  ///< The number of those that speak for the separator.
  /// The bytes of the head that hold the header, or else the first row below any title.
  Range top{};
  std::vector<std::string> names{};  ///< The cells of the header. It is empty if there is none.
  std::vector<DecimalMark> decimal_marks{};  ///< `survey_rows` sets one for each column.
};

/// The start of a text. It consists of whole lines.
struct Head {
  std::string_view text;
  bool is_whole = true;  ///< Whether nothing follows it.
};

/// Returns the next `bytes` of the text without moving past them, or more if they hold few lines.
Head look_at_head(LineReader& lines, std::size_t bytes = std::size_t{256} << 10U);

/// Returns the rows of a text that are not blank, whatever the separator.
std::vector<std::string_view> split_rows(std::string_view text, CellSplitter splitter);

TextForm detect_form(std::string_view head, const FormHints& hints);

}  // namespace rondo::io
