// Writes results as a table, in the format that the output's name says (docs/tables.md).
//
// Any rank and thread turns its rows into bytes with a `TableEncoder`. One rank passes all those
// bytes, in order, to a `TableWriter`. So the formatting runs in parallel, as it does for lines.
#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "io/table_format.hpp"

namespace rondo::table {

struct TextColumn {
  std::string name;
  /// In Parquet, a column of plain whole numbers gets an integer type, unless this is set.
  bool stays_text = false;
};

/// The columns of an output: text, such as ids, and then floats. A .npy file has only the floats.
struct OutputColumns {
  std::vector<TextColumn> texts;
  std::vector<std::string> values;
};

class TableEncoder {
 public:
  /// `io::table_format_of(path)` must not be `lines`. A name that an earlier column has is given a
  /// suffix, as in `id_2`.
  TableEncoder(io::Path path, OutputColumns columns);

  /// Appends a row to `bytes`. Empty text and NaN are nulls. Several threads may call this at once.
  void append(std::string& bytes, std::span<const std::string_view> texts,
              std::span<const float> values) const;

  const io::Path& path() const { return path_; }
  io::TableFormat format() const { return format_; }
  const OutputColumns& columns() const { return columns_; }
  /// Returns the line of names that starts a CSV file.
  std::string csv_header() const;

 private:
  void append_csv_cell(std::string& bytes, std::string_view cell) const;

  io::Path path_;
  io::TableFormat format_;
  OutputColumns columns_;
  std::shared_ptr<std::atomic_flag> has_warned_ = std::make_shared<std::atomic_flag>();
};

/// The file appears complete at `commit`, or not at all.
class TableWriter {
 public:
  static std::unique_ptr<TableWriter> open(const TableEncoder& encoder);
  /// Returns a writer that copies its bytes unchanged, for a command's own lines.
  static std::unique_ptr<TableWriter> open_lines(const io::Path& path);
  virtual ~TableWriter() = default;

  /// Takes the encoder's bytes, which may be cut anywhere.
  virtual void write(std::string_view bytes) = 0;
  virtual void commit() = 0;
};

}  // namespace rondo::table
