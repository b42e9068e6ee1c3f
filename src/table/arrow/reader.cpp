#include "table/arrow/reader.hpp"

#include <algorithm>
#include <cmath>

#include "core/log.hpp"
#include "core/text.hpp"

namespace rondo::table {
namespace {

bool has_only_empty_cells(std::span<const ColumnData> columns, std::size_t row) {
  return std::ranges::all_of(columns, [&](const ColumnData& column) {
    if (column.texts != nullptr) return column.texts[row].empty();
    return !column.is_valid(row) || (column.reals != nullptr && std::isnan(column.reals[row]));
  });
}

}  // namespace

ArrowReader::ArrowReader(const Source& source, const ArrowColumns& columns,
                         const OpenOptions& options, Range chunks)
    : name_(source.info().name),
      drops_empty_rows_(options.is_read_once && !options.keeps_empty_rows),
      converter_(columns),
      chunks_(chunks) {}

bool ArrowReader::next(Batch& batch) {
  batch.note = {};
  while (rows_.end < is_empty_.size() || next_chunk(batch)) {
    rows_.begin = rows_.end;
    const bool is_empty = is_empty_[rows_.begin] != 0;
    const auto end = is_empty ? is_empty_.begin() + rows_.begin + 1
                              : std::find(is_empty_.begin() + rows_.begin, is_empty_.end(), 1);
    rows_.end = end - is_empty_.begin();
    if (is_empty && drops_empty_rows_) {
      ++batch.note.skipped;
      ++dropped_rows_;
      continue;
    }
    if (is_empty) batch.note.content = RowNote::Content::empty_cells;
    batch.chunk = chunks_.begin - 1;
    batch.rows = rows_.size();
    return true;
  }
  if (dropped_rows_ > 0) {
    log::warning("{}: passed over {} in which every cell is empty", name_,
                 count_of(std::exchange(dropped_rows_, 0), "row"));
  }
  return false;
}

void ArrowReader::decode(Batch& batch) {
  converter_.convert(records(), rows_.moved_by(chunk_.rows.begin), chunk_.first_row, batch.columns);
}

bool ArrowReader::next_chunk(Batch& batch) {
  if (chunks_.empty()) return false;
  chunk_ = enter(chunks_.begin++);
  is_empty_.assign(chunk_.rows.size(), 0);
  if (!chunk_.has_full_column) {
    rows_ = {0, is_empty_.size()};
    decode(batch);
    for (std::size_t row = 0; row < is_empty_.size(); ++row)
      is_empty_[row] = has_only_empty_cells(batch.columns, row) ? 1 : 0;
  }
  rows_ = {};
  return true;
}

}  // namespace rondo::table
