// Reads delimited text once from start to end, as rows that all have the same number of cells. The
// file may be compressed or a pipe, so the lines from which its form is detected are kept in memory
// and handed out first.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "io/byte_stream.hpp"
#include "io/text_form.hpp"

namespace rondo::io {

/// Empty lines, and comments that start with "# " or "% ", are skipped. Spaces may separate cells.
class TextTable {
 public:
  static constexpr std::size_t kMaxLineBytes = std::size_t{16} << 20U;

  /// With `keeps_empty_rows`, a line of only separators and quotes is a row, and is not skipped.
  explicit TextTable(const File& file, FormHints hints = {}, bool keeps_empty_rows = false);
  explicit TextTable(const Path& path) : TextTable(File::open(path)) {}

  const std::string& name() const { return name_; }
  const TextForm& form() const { return form_; }
  /// Returns the number of cells in a row, or 0 if there is no row.
  std::size_t width() const { return form_.width; }

  /// Moves to the next row. Returns false at the end, and throws at a malformed row.
  bool next();
  Cells cells() const { return splitter_.cells(); }
  std::size_t line_number() const { return line_number_; }
  /// Returns "file:line" of the row.
  std::string place() const { return fmt::format("{}:{}", name_, line_number_); }
  /// Returns how many lines of only separators and quotes have been skipped so far.
  std::size_t empty_rows() const { return empty_rows_; }

  // These two are for use before the first `next`.

  /// Returns the cells of the first row below any title, which may be the header, or of the row
  /// `offset` lines further down. The result is empty if no such row has been read ahead.
  std::vector<std::string> peek(std::size_t offset = 0) const;
  /// Skips the title, and makes the header the current row.
  void skip_header();

  template <class... Args>
  Error error(fmt::format_string<Args...> format, Args&&... args) const {
    return bad_input("{}: {}", place(), fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  struct HeadLine {
    std::string text;
    std::size_t number;
  };

  /// Reads more of the file into the buffer. Returns false at its end.
  bool fill();
  /// Whether the line is no row. If it has empty cells, this also counts it.
  bool skips(std::string_view line);
  /// Returns the next line of the file that is not skipped.
  std::optional<std::string_view> read_line();
  /// Returns the next of the lines that were read ahead, and after those calls `read_line`.
  std::optional<std::string_view> next_line();
  bool split_at_any_space(std::string_view line);

  std::string name_;
  bool keeps_empty_rows_;
  ByteStream stream_;
  bool is_at_end_;
  std::string buffer_;
  std::size_t unread_ = 0;
  std::size_t lines_read_ = 0;
  std::size_t empty_rows_ = 0;

  std::deque<HeadLine> head_;  // The lines that were read ahead.
  std::string head_row_;       // Owns the current row's text, if `buffer_` does not.
  TextForm form_;
  CellSplitter splitter_{'\t'};
  std::size_t line_number_ = 1;
};

}  // namespace rondo::io
