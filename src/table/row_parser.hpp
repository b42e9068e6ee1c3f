#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/cells.hpp"
#include "table/layout.hpp"

namespace rondo::table {

/// Whether a cell is one of the usual marks of a missing value, such as NA.
bool looks_missing(std::string_view cell);

/// Replaces `values` with those of a bag's cell. Empty ones do not count, unless all are.
void split_bag(std::string_view cell, char separator, std::vector<std::string_view>& values);

/// Turns the lines of one file into rows. Each thread needs its own; `layout` must outlive it.
class RowParser {
 public:
  enum class Outcome {
    row,
    short_row,  ///< A row that lacks its last tokens, which count as empty.
    blank,      ///< Or the standard header again.
    bad,
  };

  explicit RowParser(const Layout& layout);

  /// `is_terminated` is false for a last line without a line feed.
  Outcome parse(std::string_view line, bool is_terminated = true);

  /// What `parse` would say, sooner.
  bool is_blank(std::string_view line) const {
    return (has_only_empty_cells(line) && !is_empty_row(line)) || is_header(line);
  }
  bool is_header(std::string_view line) const {
    return !line.empty() && line == layout_.standard_header;
  }

  const Row& row() const { return row_; }
  /// Why the last line was bad.
  const std::string& problem() const { return problem_; }
  /// Which bag of the last row has surplus values.
  std::string describe_surplus() const;

 private:
  bool has_only_empty_cells(std::string_view line) const {
    return line.size() <= kMaxLineBytes && io::is_blank(line, layout_.separator);
  }
  /// Whether such a line is a row to be scored. Where there are several columns, it takes a
  /// separator to tell a row from an empty line.
  bool is_empty_row(std::string_view line) const {
    return layout_.keeps_empty_rows &&
           (layout_.columns.size() == 1 || line.find(layout_.separator) != std::string_view::npos);
  }
  Outcome take_empty_row();
  Outcome reject(std::string problem);
  Outcome reject_width(std::size_t cells, bool is_terminated);
  Outcome reject_cell(std::size_t position, std::string_view cell, std::string_view cause);
  /// Returns what is wrong with the cell, if anything.
  std::string_view take(const Column& column, std::string_view cell);
  std::string_view take_other(const Column& column, std::string_view cell);
  std::string_view unmarked(std::string_view cell) const;

  const Layout& layout_;
  std::vector<std::size_t> code_columns_;  // Places in the layout.
  io::CellSplitter splitter_;
  std::vector<std::string> number_marks_;  // All that count as empty in a numeric column.
  std::vector<double> missing_numbers_;    // The markers that are numbers, in any spelling.
  Row row_;
  std::string problem_;
};

}  // namespace rondo::table
