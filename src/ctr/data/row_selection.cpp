#include "ctr/data/row_selection.hpp"

#include <algorithm>
#include <limits>

#include "core/random.hpp"
#include "core/range.hpp"

namespace rondo::ctr {

RowSelection RowSelection::last(std::size_t count, std::size_t rows) {
  RowSelection selection;
  selection.count_ = count;
  selection.rows_ = rows;
  selection.is_inverted_ = false;
  return selection;
}

RowSelection RowSelection::stratified(std::size_t count, std::size_t rows, std::uint64_t seed) {
  RowSelection selection = last(count, rows);
  selection.seed_ = seed;
  return selection;
}

RowSelection RowSelection::complement() const {
  RowSelection others = *this;
  others.is_inverted_ = !is_inverted_;
  return others;
}

std::size_t RowSelection::drawn_row(std::size_t index) const {
  if (index >= count_) return std::numeric_limits<std::size_t>::max();
  if (!seed_) return rows_ - count_ + index;
  const Range stratum = Range{0, rows_}.share(index, count_);
  return stratum.begin + Random(*seed_).below(index, stratum.size());
}

std::size_t RowSelection::drawn_before(std::size_t row) const {
  if (count_ == 0 || row >= rows_) return count_;
  if (!seed_) return row - std::min(row, rows_ - count_);
  const std::size_t stratum = Range{0, rows_}.part_of(row, count_);
  return stratum + (drawn_row(stratum) < row ? 1 : 0);
}

std::size_t RowSelection::count_before(std::size_t row) const {
  return is_inverted_ ? row - drawn_before(row) : drawn_before(row);
}

std::size_t RowSelection::nth(std::size_t index) const {
  if (!is_inverted_) return drawn_row(index);
  // A binary search for the number of drawn rows that come before it.
  Range drawn{0, count_};
  while (!drawn.empty()) {
    const std::size_t middle = drawn.begin + drawn.size() / 2;
    if (drawn_row(middle) - middle <= index) {
      drawn.begin = middle + 1;
    } else {
      drawn.end = middle;
    }
  }
  return index + drawn.begin;
}

RowSelection::Cursor::Cursor(const RowSelection& selection, std::size_t first_row)
    : selection_(selection),
      drawn_before_(selection.drawn_before(first_row)),
      next_drawn_(selection.drawn_row(drawn_before_)) {}

}  // namespace rondo::ctr
