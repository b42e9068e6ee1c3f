// A delimited file, read once from start to end, as rows that all have the same number of cells.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "io/byte_stream.hpp"
#include "io/cells.hpp"

namespace rondo::io {

/// It may be compressed. Empty lines, and comments that start with "# " or "% ", are passed over.
/// The first rows decide on the width, and on the separator: a tab, semicolon, comma, bar or
/// spaces.
class TextTable {
 public:
  static constexpr std::size_t kMaxLineBytes = std::size_t{16} << 20U;

  /// What a line of nothing but separators and quotes is.
  enum class EmptyCells { are_no_row, are_a_row };

  explicit TextTable(const Path& path, std::optional<char> separator = std::nullopt,
                     EmptyCells empty_cells = EmptyCells::are_no_row);

  const std::string& name() const { return name_; }
  char separator() const { return separator_; }
  /// 0 if there is no row.
  std::size_t width() const { return width_; }

  /// Goes to the next row. False at the end.
  bool next();
  std::span<const std::string_view> cells() const { return splitter_.cells(); }
  /// "file:line" of the row.
  std::string place() const { return fmt::format("{}:{}", name_, line_number_); }
  /// The lines so far that had nothing but separators and quotes, and were passed over.
  std::size_t empty_rows() const { return empty_rows_; }
  /// The number in a cell of the row.
  double number(std::size_t column) const;

  // Before the first `next`.

  /// The cells of the row that may be the header, which is the first below any title; with an
  /// `offset`, those of a later one. None if there is no such row.
  std::vector<std::string> peek(std::size_t offset = 0) const;
  /// Passes over the title and that row.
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
  struct Fit {
    std::size_t width = 0;
    std::size_t rows = 0;  // That have it.
  };

  bool fill();
  /// Whether the line is no row. This counts it if it has empty cells.
  bool passes_over(std::string_view line);
  /// From the file, passing over empty lines.
  std::optional<std::string_view> read_line();
  /// From those read ahead, and then from the file.
  std::optional<std::string_view> next_line();
  Fit fit_of(char separator) const;
  void choose_separator();
  void find_title();
  bool split_at_any_space(std::string_view line);

  std::string name_;
  EmptyCells empty_cells_;
  ByteStream stream_;
  bool is_at_end_;
  std::string buffer_;
  std::size_t unread_ = 0;
  std::size_t lines_read_ = 0;
  std::size_t empty_rows_ = 0;

  std::deque<HeadLine> head_;  // Read ahead.
  std::size_t title_lines_ = 0;
  std::string head_row_;
  char separator_;
  CellSplitter splitter_;
  std::size_t width_ = 0;
  std::size_t line_number_ = 1;
};

}  // namespace rondo::io
