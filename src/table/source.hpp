// The interface between the formats that tables come in and the code that consumes them. A `Source`
// yields batches of typed, named columns, as XGBoost's adapters do. The click log, the schema
// proposal and graph import all read those through a `Cursor`, and know no format.
//
// docs/extending.md shows how to add a format.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/range.hpp"
#include "core/registry.hpp"
#include "io/dialect.hpp"
#include "io/file.hpp"
#include "io/table_folder.hpp"
#include "io/text_form.hpp"
#include "table/spelling.hpp"

namespace rondo::table {

/// One column of a batch, in memory that the reader owns. Exactly one of the three arrays is set,
/// and has a value for each row. Other types, such as dates and lists, are handed over as text.
struct ColumnData {
  const std::string_view* texts = nullptr;  ///< Empty text is a null.
  const double* reals = nullptr;            ///< NaN is a null.
  const std::int64_t* integers = nullptr;
  /// An optional bitmap for reals and integers, as in Arrow: bit i is 0 if row i is a null.
  const std::uint8_t* validity = nullptr;
  io::DecimalMark decimal_mark = io::DecimalMark::point;  ///< That of numbers in `texts`.

  bool is_valid(std::size_t row) const {
    return validity == nullptr || ((validity[row / 8] >> (row % 8)) & 1) != 0;
  }
};

/// What a format without a fixed structure, such as text, notes about a row. Such a format yields
/// one row a batch. Typed formats leave all of this as it is.
struct RowNote {
  enum class Content {
    values,
    empty_cells,  ///< The row has cells, and all are empty.
    nothing,      ///< It has no cells at all, like an empty line.
    header,       ///< It repeats the header, as where files were concatenated.
  };

  bool is_empty() const { return content == Content::empty_cells || content == Content::nothing; }

  Content content = Content::values;
  std::string_view bytes;    ///< The row as it is stored.
  bool is_cut = false;       ///< Whether the file ends before the row is terminated.
  std::size_t skipped = 0;   ///< The records, such as comments, between the last row and this one.
  std::string_view problem;  ///< Why the row has no cells, if decoding it failed.
  /// Whether decoding found that `bytes` is already in the form that `RowWriter` writes.
  bool is_standard = false;
  std::size_t line_breaks = 0;  ///< Those inside the row's cells. Each counts as a record.
};

/// Consecutive rows of one chunk. It is valid until the reader moves on.
struct Batch {
  std::size_t chunk = 0;
  std::size_t rows = 0;
  std::vector<ColumnData> columns;  ///< A row of text may have more or fewer than its source.
  RowNote note;
};

/// Reads some chunks of a source, in order and on one thread.
class Reader {
 public:
  virtual ~Reader() = default;

  /// Replaces the batch with the next one. Returns false at the end.
  virtual bool next(Batch& batch) = 0;
  /// Fills in the columns, if `next` has left that for later. It is not called for a batch whose
  /// rows are only counted.
  virtual void decode(Batch& /*batch*/) {}
};

/// A table, divided into small chunks that ranks and threads can read independently.
class Source {
 public:
  /// A typed format sets the fields up to `string_columns`. The others describe text.
  struct Info {
    std::string name;                       ///< The file's name, for messages.
    std::string format;                     ///< For the log: "comma-separated, with a header".
    std::vector<std::string> column_names;  ///< Empty if the columns have no names.
    std::size_t chunks = 0;
    /// Ranges of chunks, such as Parquet's row groups, inside which a reader reaches a chunk only
    /// by decoding those before it. It is empty if a reader can start anywhere.
    std::vector<Range> groups{};
    /// The columns that a typed format declares as strings, even if they hold only digits.
    std::vector<std::size_t> string_columns{};

    std::size_t unnamed_width = 0;  ///< The usual number of cells, if the columns have no names.
    /// The first rows of a source that has no column names and can be read only once.
    std::vector<std::vector<std::string>> preview{};
    bool may_lack_last_cells = false;  ///< Whether empty cells at the ends of rows may be missing.
    io::Dialect dialect{};
    std::vector<io::DecimalMark> decimal_marks{};  ///< One for each column of text.
    std::size_t key_columns = 0;  ///< How many of the last columns are `key=value` folders.

    io::DecimalMark mark_of(std::size_t column) const {
      return column < decimal_marks.size() ? decimal_marks[column] : io::DecimalMark::point;
    }
    bool has_names() const { return !column_names.empty(); }
    std::size_t width() const { return has_names() ? column_names.size() : unnamed_width; }
  };

  explicit Source(Info info) : info_(std::move(info)) {}
  virtual ~Source() = default;

  const Info& info() const { return info_; }

  /// Returns a reader, which the source must outlive. Several threads may call this at once.
  virtual std::unique_ptr<Reader> read(Range chunks) const = 0;
  /// Returns a reader of the first rows in one of `parts` equal parts of the table.
  virtual std::unique_ptr<Reader> sample(std::size_t part, std::size_t parts) const;
  /// Says where a record is, for a message. Records count from 1, and 0 stands for the header.
  virtual std::string place(std::size_t record) const;

 protected:
  Source() = default;

  Info info_;
};

/// Steps through a reader's rows, and converts cells to the type that the consumer needs. The
/// integer 7, the real 7.0 and the text "7" give the same, so a table's format changes no result.
class Cursor {
 public:
  explicit Cursor(std::unique_ptr<Reader> reader) : reader_(std::move(reader)) {}
  Cursor(const Source& source, Range chunks) : Cursor(source.read(chunks)) {}

  /// Moves to the next row. Returns false at the end.
  bool next() {
    for (++row_; row_ >= batch_.rows; row_ = 0) {
      record_ += std::exchange(batch_.note.line_breaks, 0);
      if (!reader_->next(batch_)) return false;
      record_ += batch_.note.skipped;
      is_decoded_ = false;
    }
    ++record_;
    return true;
  }

  std::size_t chunk() const { return batch_.chunk; }
  /// Returns the row's number among the reader's records, from 1.
  std::size_t record() const { return record_; }
  const RowNote& note() const { return batch_.note; }
  /// Returns a hash of the row's contents.
  std::uint64_t hash();

  /// Makes the row's cells available to the functions below. Returns false if that fails, and then
  /// `note().problem` says why.
  bool decode() {
    if (!std::exchange(is_decoded_, true)) reader_->decode(batch_);
    return batch_.note.problem.empty();
  }
  std::size_t width() const { return batch_.columns.size(); }
  io::DecimalMark decimal_mark(std::size_t column) const {
    return column < width() ? batch_.columns[column].decimal_mark : io::DecimalMark::point;
  }
  bool is_text(std::size_t column) const {
    return column < width() && batch_.columns[column].texts != nullptr;
  }
  /// Returns a cell as text, which is valid until the next row. A null or absent cell is empty.
  std::string_view text(std::size_t column) {
    return is_text(column) ? batch_.columns[column].texts[row_] : format_number(column);
  }
  /// Returns a cell as a number within float's range. A null or absent cell is NaN.
  io::Number number(std::size_t column) const {
    if (!is_text(column)) return typed_number(column);
    const std::string_view cell = batch_.columns[column].texts[row_];
    if (cell.empty()) return {std::numeric_limits<double>::quiet_NaN(), {}};
    return io::parse_number(cell, batch_.columns[column].decimal_mark);
  }

 private:
  io::Number typed_number(std::size_t column) const;
  std::string_view format_number(std::size_t column);

  std::unique_ptr<Reader> reader_;
  Batch batch_;
  std::size_t row_ = 0;  // Within the batch.
  std::size_t record_ = 0;
  bool is_decoded_ = false;
  std::vector<NumberDigits> digits_;  // For each column, the text of the row's number.
};

class Frame;

struct InputFile {
  /// Returns the number of bytes, which for a frame is an estimate.
  std::uint64_t size() const;

  std::string name;  ///< As the user gave it. `file` may be an unpacked copy.
  io::File file;
  /// Whether the file was found in a folder. Such a part may have no rows.
  bool is_part = false;
  /// The `key=value` levels above a part. Its source has them as its last columns.
  std::vector<io::PartitionKey> keys{};
  /// If this is set, it holds the table in memory, and `file` is not open.
  std::shared_ptr<const Frame> frame{};
};

/// What the consumer needs and knows. A typed format can ignore all of it.
struct OpenOptions {
  io::FormHints hints{};
  /// Whether the table is read just once, from start to end. It may then be compressed or a pipe.
  bool is_read_once = false;
  bool keeps_empty_rows = false;  ///< Whether that one pass includes rows of only empty cells.
};

struct Format {
  std::string_view name;
  /// Opens a file, or returns null if it is in another format. The file outlives the source.
  std::unique_ptr<Source> (*open)(const InputFile& input, const OpenOptions& options);
};

/// Opens a file in the registered format that recognises it, or else as delimited text. `input`
/// must outlive the source.
std::unique_ptr<Source> open_source(const InputFile& input, const OpenOptions& options);

}  // namespace rondo::table
