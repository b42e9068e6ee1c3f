// Selects some of a log's rows by their numbers alone. A selection takes no memory, and any rank
// can tell whether it includes a row.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace rondo::ctr {

class RowSelection {
 public:
  /// Selects every row.
  RowSelection() = default;
  static RowSelection none() { return RowSelection().complement(); }
  /// Selects the last `count` of `rows` rows.
  static RowSelection last(std::size_t count, std::size_t rows);
  /// Cuts the rows into `count` strata of equal length, and draws one row from each. So the sample
  /// is spread evenly over a sorted log, and follows no period that the log may have.
  static RowSelection stratified(std::size_t count, std::size_t rows, std::uint64_t seed);

  /// Returns the rows that this selection leaves out.
  RowSelection complement() const;

  bool operator==(const RowSelection&) const = default;

  /// Returns how many of the rows before this one are selected.
  std::size_t count_before(std::size_t row) const;
  /// Returns the number of the selected row that has `index` selected rows before it.
  std::size_t nth(std::size_t index) const;

  /// Tests rows in ascending order, which is faster than calling `count_before` for each.
  class Cursor {
   public:
    Cursor(const RowSelection& selection, std::size_t first_row);
    bool is_selected(std::size_t row) {
      while (next_drawn_ < row) next_drawn_ = selection_.drawn_row(++drawn_before_);
      return (row == next_drawn_) != selection_.is_inverted_;
    }

   private:
    const RowSelection& selection_;
    std::size_t drawn_before_;
    std::size_t next_drawn_;
  };

 private:
  /// Returns the number of the drawn row with this index, or SIZE_MAX if there is none.
  std::size_t drawn_row(std::size_t index) const;
  std::size_t drawn_before(std::size_t row) const;

  // `count_` of `rows_` rows are drawn. The selection is those rows, or if inverted, all others.
  std::size_t count_ = 0;
  std::size_t rows_ = 0;
  std::optional<std::uint64_t> seed_;
  bool is_inverted_ = true;
};

}  // namespace rondo::ctr
