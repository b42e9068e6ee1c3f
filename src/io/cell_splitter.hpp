// Splits a row of delimited text into cells, and finds where a row ends if its quotes hold line
// breaks. A row without quotes is split by vector instructions.
//
// Any other row is read under each convention for quoting in turn, and the first that gives a well
// formed row of the table's width is taken. The choice rests on the row alone, so a small file
// reads as a large one does, and so does a single row that is passed to the scorer.
//
// A stray quote could swallow the rows below it. A row is therefore never read as spanning a long
// run of lines that each look like a row of their own.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/cells.hpp"
#include "io/quoting.hpp"

namespace rondo::io {

inline constexpr std::size_t kMaxRowBytes = std::size_t{16} << 20U;

class CellSplitter {
 public:
  /// `width` is the number of cells that a row should have, or 0 if that is unknown. If the
  /// separator is a space, several count as one.
  explicit CellSplitter(const Dialect& dialect, std::size_t width = 0)
      : dialect_(dialect), width_(width) {}
  explicit CellSplitter(char separator) : CellSplitter(Dialect{separator}) {}

  /// Splits one row, which lacks its last line feed. Returns `problem()`.
  std::string_view split(std::string_view row);

  /// Whether a row that starts with this line might go on in the next.
  static bool may_continue(std::string_view line) {
    return line.find('"') != std::string_view::npos || line.ends_with('\\');
  }
  /// Splits the row at the start of `text`, and returns its length without its last line feed. A
  /// malformed row ends with its first line. Returns nothing if more text is needed to tell, which
  /// cannot happen if the text `is_whole`.
  std::optional<std::size_t> split_first(std::string_view text, bool is_whole);

  /// Returns what is wrong with the last row, or empty text if nothing is.
  std::string_view problem() const { return problem_; }
  /// Returns the cells of the last row. They point into that row or into the splitter.
  Cells cells() const { return {cells_.data(), count_}; }
  /// Whether the last row had no quotes, escapes, spaces, control characters or bytes beyond ASCII.
  bool was_plain() const { return was_plain_; }
  /// Whether the last row was read with backslashes as escapes.
  bool was_escaped() const {
    return quoting_ == Quoting::escaped || quoting_ == Quoting::escaped_in_quotes;
  }

  // These two let a reader that starts in the middle of a file find the start of a row.

  /// Whether a row that began above this line might go on below it.
  bool may_pass_through(std::string_view line) const;
  /// Counts in `run` the consecutive lines that look like rows, of which this is the next. Returns
  /// whether they are more than any one row may span.
  bool ends_long_run(std::string_view line, std::size_t& run) const;

 private:
  /// Splits at every separator. Returns false if the line is not plain.
  bool split_plain(std::string_view line);
  /// Reads the first row under one convention, and refuses it if it has swallowed other rows.
  Reading read(std::string_view text, Quoting quoting);
  bool looks_like_row(std::string_view line) const;
  bool holds_rows(std::string_view lines) const;
  /// Whether files with this separator are often written without any quoting.
  bool allows_stray_quotes() const;

  Dialect dialect_;
  std::size_t width_;
  Quoting quoting_ = Quoting::none;
  bool was_plain_ = true;
  std::vector<std::string_view> cells_;
  std::size_t count_ = 0;
  std::string unescaped_;
  std::string problem_;
};

}  // namespace rondo::io
