// The sampled cells of one column, as indices into their distinct values. The guesses about a
// column all work on this form.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/cells.hpp"

namespace rondo::table {

/// Fewer rows than this show no pattern that chance would not.
inline constexpr std::size_t kEnoughRows = 20;

/// The class of each sampled row, from 0, or `kNoClass`. It is empty if there are no labels.
using RowClasses = std::span<const std::int32_t>;
inline constexpr std::int32_t kNoClass = -1;

struct ColumnValues {
  struct Value {
    std::string_view text;  ///< 7.0 is spelled 7.
    double number = 0;      ///< NaN if the text is no number.
    std::size_t rows = 0;
  };
  static constexpr std::uint32_t kEmpty = ~std::uint32_t{0};

  /// The text of `cells` must outlive this. Cells in `missing_values`, and the usual markers such
  /// as NA, count as empty.
  ColumnValues(io::Cells cells, io::DecimalMark mark, std::span<const std::string> missing_values);

  /// Returns the number of rows whose value passes the test.
  template <class Test>
  std::size_t rows_with(const Test& test) const {
    std::size_t count = 0;
    for (const Value& value : values) count += test(value) ? value.rows : 0;
    return count;
  }
  /// Whether so many rows are all but a few, which reading the table will report as mistakes.
  bool are_nearly_all(std::size_t count) const { return 50 * (filled - count) <= filled; }
  /// Whether all values are tokens of this many hexadecimal digits.
  bool is_hexadecimal(std::size_t digits) const;
  /// Whether the numbers only rise, or only fall, from row to row, apart from a little disorder.
  bool follows_rows() const;
  /// Sets each value's number to `read(text)`, and puts the values in order again.
  template <class Read>
  void renumber(const Read& read) {
    for (Value& value : values) value.number = read(value.text);
    sort_values();
  }

  std::vector<Value> values;        ///< The numbers in ascending order, and then the other values.
  std::vector<std::uint32_t> rows;  ///< Each row's index into `values`, or `kEmpty`.
  std::size_t filled = 0;           ///< The number of rows that are not empty.
  /// The usual markers that occur, but are not among `missing_values`.
  std::vector<std::string_view> marks;

 private:
  void sort_values();
};

}  // namespace rondo::table
