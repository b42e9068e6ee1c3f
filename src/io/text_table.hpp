// Reads delimited text once from start to end, as rows that all have the same number of cells. The
// file may be compressed or a pipe, so its form is detected from text that is read ahead.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "io/byte_stream.hpp"
#include "io/row_reader.hpp"
#include "io/text_form.hpp"

namespace rondo::io {

/// Empty lines, and comments that start with "# " or "% ", are skipped. Spaces may separate cells.
/// If the hints find a header, it is skipped too, and so is any title above it.
class TextTable {
 public:
  /// With `keeps_empty_rows`, a line of only separators and quotes is a row, and is not skipped.
  explicit TextTable(const File& file, FormHints hints = {}, bool keeps_empty_rows = false);
  explicit TextTable(const Path& path) : TextTable(File::open(path)) {}
  // The reader refers to the stream, so a table can be neither copied nor moved.
  TextTable(const TextTable&) = delete;
  TextTable& operator=(const TextTable&) = delete;

  const std::string& name() const { return name_; }
  const TextForm& form() const { return form_; }
  /// Returns the number of cells in a row, or 0 if there is neither a row nor a header.
  std::size_t width() const { return form_.width; }

  /// Moves to the next row. Returns false at the end, and throws at a malformed row.
  bool next();
  Cells cells() const { return cells_; }
  /// Returns the line on which the row starts. Before the first row, it is the header's.
  std::size_t line_number() const { return line_number_; }
  /// Returns "file:line" of the row.
  std::string place() const { return fmt::format("{}:{}", name_, line_number_); }
  /// Returns how many lines of only separators and quotes have been skipped so far.
  std::size_t empty_rows() const { return empty_rows_; }

  /// Returns the first rows below any title, if no header was found.
  const std::vector<std::vector<std::string>>& preview() const { return preview_; }
  /// Returns the first of those, or no cells.
  std::vector<std::string> peek() const;
  /// Skips that row and the title above it. Call it before the first `next`.
  void skip_header();

  template <class... Args>
  Error error(fmt::format_string<Args...> format, Args&&... args) const {
    return bad_input("{}: {}", place(), fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  /// Moves past the comments and the empty lines at the top.
  void skip_comments(LineReader& lines);
  void keep_preview(std::string_view text);
  /// Returns the next row, which may be blank or a comment, and notes its line.
  std::optional<Line> read_row();
  /// Whether the text is no row. If it has empty cells, this also counts it.
  bool skips(std::string_view row);
  bool split_at_any_space(std::string_view row);

  std::string name_;
  bool keeps_empty_rows_;
  ByteStream stream_;
  std::optional<RowReader> rows_;  // It is absent if the stream is empty.
  TextForm form_;
  std::vector<std::vector<std::string>> preview_;
  std::size_t top_line_ = 1;  // The line of `form_.top`.

  Cells cells_;
  std::size_t line_number_ = 1;
  std::size_t lines_read_ = 0;
  std::size_t empty_rows_ = 0;
  std::string spaced_row_;  // The current row with spaces for tabs, if it mixes the two.
  CellSplitter by_spaces_{' '};
};

}  // namespace rondo::io
