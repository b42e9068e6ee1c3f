// Turns Arrow's record batches into the columns of a `Batch`. It knows nothing of where they come
// from, so it serves Parquet and any other producer of Arrow's C structures.
#pragma once

#include <optional>

#include "table/arrow/values.hpp"
#include "table/source.hpp"

namespace rondo::table {

/// The columns of a table with an Arrow schema. A struct is flattened into columns such as
/// `user.age`. The index of a pandas frame comes first, as in the frame's CSV file.
class ArrowColumns {
 public:
  /// `rows` is the length of the whole table, and `source` its name in messages.
  ArrowColumns(const ArrowSchema& schema, std::size_t rows, const std::string& source);

  /// Sets the names of the columns, and says which are strings.
  void describe(Source::Info& info) const;
  /// Returns whether a record batch has a column of integers without a null, and so no empty row.
  bool has_full_column(const ArrowArray& records) const;

 private:
  friend class ArrowConverter;

  /// pandas stores an index of evenly spaced integers as just these two.
  struct Sequence {
    std::int64_t start;
    std::int64_t step;
  };
  struct Leaf {
    std::string name;
    std::vector<std::size_t> path;  // The fields that lead to it, from the outermost struct.
    bool is_string = false;
    std::optional<Sequence> sequence{};
  };

  void add_leaves(const ArrowType& record, const std::string& prefix,
                  const std::vector<std::size_t>& path);
  void put_index_first(std::string_view pandas_metadata, std::size_t rows);

  ArrowType type_;
  std::vector<Leaf> leaves_;
};

/// Converts record batches on one thread, and owns the memory of the result.
class ArrowConverter {
 public:
  explicit ArrowConverter(const ArrowColumns& columns)
      : columns_(columns), storage_(columns.leaves_.size()) {}

  /// Converts some rows of `records`, whose row 0 is row `first_row` of the table. The result is
  /// valid until the next call, and as long as `records` is.
  void convert(const ArrowArray& records, Range rows, std::size_t first_row,
               std::vector<ColumnData>& result);

 private:
  struct Storage {
    /// Makes nulls of the rows that are null in `values`, where they start at index `first`.
    void add_nulls(const ArrowValues& values, std::size_t first, std::size_t rows);
    ColumnData take(const ArrowValues& values, std::size_t first, std::size_t rows);
    ColumnData take_as_text(const ArrowValues& values, std::size_t first, std::size_t rows);

    std::vector<std::uint8_t> validity;
    std::vector<std::int64_t> integers;
    std::vector<double> reals;
    std::vector<std::string_view> texts;
    std::string spelled;  // It holds the cells that the array does not have as text.
    std::vector<std::size_t> ends;
  };

  const ArrowColumns& columns_;
  std::vector<Storage> storage_;
};

}  // namespace rondo::table
