#include "io/row_reader.hpp"

#include <algorithm>
#include <utility>

namespace rondo::io {

RowReader::RowReader(const File& file, Range text, Range starts, CellSplitter splitter)
    : lines_(file, text, starts, kMaxRowBytes), splitter_(std::move(splitter)) {
  if (starts.empty() || starts.begin >= text.end) return;
  constexpr std::size_t first_look = 4U << 10U;
  for (std::size_t back = first_look;; back *= 4) {
    const std::size_t from = starts.begin - std::min(back, starts.begin - text.begin);
    lines_ = LineReader(file, text, {from, starts.end}, kMaxRowBytes);
    if (from == text.begin || find_row_start(starts.begin)) break;
    // A range that lies within one long line has no rows, whatever comes before it.
    if (back == first_look && !lines_.peek()) return;
  }
  for (auto line = lines_.peek(); line && line->offset < starts.begin; line = lines_.peek()) next();
}

bool RowReader::find_row_start(std::size_t offset) {
  // Both of these describe the lines since the last one that would start a row of several lines.
  std::size_t run = 0;
  std::size_t bytes = 0;
  for (auto line = lines_.peek(); line && line->offset < offset; line = lines_.peek()) {
    const std::string_view text = row_from(*line).text;
    lines_.skip_to_line_end(line->text.size());
    if (line_breaks_ > 0) {
      run = bytes = 0;
      continue;
    }
    bytes += text.size() + 1;
    if (bytes > kMaxRowBytes || splitter_.ends_long_run(text, run) ||
        !splitter_.may_pass_through(text)) {
      return true;
    }
  }
  return false;
}

Line RowReader::row_from(Line line) {
  line_breaks_ = 0;
  is_split_ = line.text.size() <= kMaxRowBytes && CellSplitter::may_continue(line.text);
  if (!is_split_) return line;
  for (std::size_t bytes = line.text.size() + 1;;) {
    const std::string_view text = lines_.look_ahead(bytes);
    if (const auto length = splitter_.split_first(text, /*is_whole=*/text.size() < bytes)) {
      line_breaks_ = std::count(text.data() + line.text.size(), text.data() + *length, '\n');
      return {line.offset, text.substr(0, *length), *length < text.size()};
    }
    bytes = 2 * text.size();
  }
}

std::optional<Line> RowReader::next() {
  std::optional<Line> row = lines_.peek();
  if (!row) return row;
  row = row_from(*row);
  row_ = row->text;
  lines_.skip_to_line_end(row_.size());
  return row;
}

const CellSplitter& RowReader::split() {
  if (!std::exchange(is_split_, true)) splitter_.split(row_);
  return splitter_;
}

}  // namespace rondo::io
