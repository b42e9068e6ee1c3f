// Draws the rows from which a schema is proposed. A row is drawn by a hash of its number in the
// whole table, so the sample comes from all over a sorted log, and is the same whatever the format
// and however many files there are. Only a log that is too long to pass through is sampled at
// evenly spaced places, which depend on its form.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "table/source.hpp"

namespace rondo::table {

class Sample {
 public:
  /// Throws if the files have no row, or too many columns. It leaves out malformed rows, which
  /// reading the log will report.
  explicit Sample(std::span<const InputFile> files);

  std::size_t rows() const { return draws_.size(); }
  /// Whether it has every row of the table.
  bool is_whole() const { return is_whole_; }
  /// Returns the columns' names, which are empty where no header gives one.
  const std::vector<std::string>& names() const { return names_; }
  /// Returns a column's cells, in the order of the table. Its numbers have decimal points.
  std::vector<std::string_view> cells(std::size_t column) const;
  /// Returns the dialect of the largest file.
  const io::Dialect& dialect() const { return dialect_; }
  /// Returns the files' name for messages.
  const std::string& origin() const { return origin_; }

 private:
  std::unique_ptr<Source> open(const InputFile& file) const;
  /// Passes over at most `most_rows` rows, and draws from them. Returns false if there are more.
  bool add_rows(const Source& source, Cursor row, std::size_t most_rows);
  void add_spaced_rows(std::span<const InputFile> files, std::size_t most_rows);
  void add_cell(Cursor& row, std::size_t column);
  /// Keeps the rows whose draws are at most `limit_`.
  void drop_rows();

  std::string origin_;
  io::Dialect dialect_;
  std::vector<std::string> header_;  // That of the first file with rows, if it has one.
  std::vector<std::string> names_;
  std::size_t width_ = 0;
  bool is_whole_ = true;

  std::size_t passed_ = 0;                   // The number of rows so far, drawn or not.
  std::uint64_t limit_ = ~std::uint64_t{0};  // It is halved whenever the sample is too large.
  std::vector<std::uint64_t> draws_;         // One for each row.
  std::string text_;                         // All cells, row by row.
  std::vector<std::uint32_t> starts_{0};     // Where each cell starts in it, and then its size.
};

/// Whether a file has no rows, as some parts of a table do.
bool has_no_rows(const Source& source);

}  // namespace rondo::table
