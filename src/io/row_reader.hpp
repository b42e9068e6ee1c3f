// Reads the rows of delimited text. A row is one line, or several if a cell holds line breaks.
//
// A row belongs to the range of bytes in which it starts. A reader that begins in the middle of a
// file must therefore know whether it is inside a quoted cell. It looks back for a line below which
// no earlier row can reach, and reads on from there. Such a line is either one in which any open
// quote would end its row, or the last of more row-like lines than one row may span. One is nearly
// always found within 4 KiB. The result is exact, so any division of a file into ranges gives the
// rows that one reader gets from the top, and no pass over the file is needed beforehand.
#pragma once

#include <optional>
#include <string_view>

#include "io/cell_splitter.hpp"
#include "io/line_reader.hpp"

namespace rondo::io {

class RowReader {
 public:
  /// Reads the rows that begin in `starts`, of those that fill `text` in the file.
  RowReader(const File& file, Range text, Range starts, CellSplitter splitter);
  /// Reads rows from `lines`, which is at the start of one.
  RowReader(LineReader lines, CellSplitter splitter)
      : lines_(std::move(lines)), splitter_(std::move(splitter)) {}

  /// Returns the next row, or nothing at the end.
  std::optional<Line> next();
  /// Returns the number of line breaks inside that row.
  std::size_t line_breaks() const { return line_breaks_; }
  /// Splits that row, unless finding its end has done so, and returns the splitter with the result.
  const CellSplitter& split();

 private:
  /// Extends the line that `lines_` is at to the row that would start with it.
  Line row_from(Line line);
  /// Moves to a line that certainly starts a row. Returns false if none is found up to `offset`.
  bool find_row_start(std::size_t offset);

  LineReader lines_;
  CellSplitter splitter_;
  std::string_view row_;
  std::size_t line_breaks_ = 0;
  bool is_split_ = false;
};

}  // namespace rondo::io
