#include "io/text_table.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "io/other_formats.hpp"
#include "io/text_survey.hpp"

namespace rondo::io {
namespace {

bool is_comment(std::string_view line) {
  return (line.starts_with('#') || line.starts_with('%')) &&
         (line.size() == 1 || line[1] == ' ' || line[1] == '\r');
}

bool is_white_space(std::string_view text) {
  return text.find_first_not_of(" \r\n") == std::string_view::npos;
}

}  // namespace

TextTable::TextTable(const File& file, FormHints hints, bool keeps_empty_rows)
    : name_(file.path().string()), keeps_empty_rows_(keeps_empty_rows), stream_(file) {
  if (!stream_.next_member()) return;
  if (stream_.is_tar()) throw bad_input("{}: is a tar archive; unpack it first", name_);
  LineReader lines(stream_, kMaxRowBytes);
  lines.skip(start_of_text(look_at_head(lines).text, name_));
  refuse_other_text(look_at_head(lines).text, name_);
  skip_comments(lines);

  const std::string_view head = look_at_head(lines).text;
  hints.width = 2;
  hints.allows_spaces = true;
  form_ = detect_form(head, hints);
  if (form_.width == 0 && keeps_empty_rows_ && !is_white_space(head)) form_.width = 1;
  top_line_ = lines_read_ + 1 + std::ranges::count(head.substr(0, form_.top.begin), '\n');
  const std::size_t first_row = form_.names.empty() ? 0 : std::min(form_.top.end + 1, head.size());
  if (form_.names.empty()) {
    keep_preview(head.substr(form_.top.begin));
  } else {
    line_number_ = top_line_;
    lines_read_ += std::ranges::count(head.substr(0, first_row), '\n');
    lines.skip(first_row);
  }
  survey_rows(form_, head, hints.usual, [&](std::size_t bytes, const RowVisitor& visit) {
    const Head sample = look_at_head(lines, bytes);
    for (const std::string_view row : split_rows(sample.text, form_.splitter())) visit(row);
    return sample.is_whole;
  });
  rows_.emplace(std::move(lines), form_.splitter());
}

void TextTable::skip_comments(LineReader& lines) {
  for (auto line = lines.peek(); line; line = lines.peek()) {
    if (!is_comment(line->text) && !is_white_space(line->text)) return;
    lines.next();
    ++lines_read_;
  }
}

void TextTable::keep_preview(std::string_view text) {
  constexpr std::size_t most_rows = 64;
  constexpr std::size_t most_cells = 1U << 20U;
  CellSplitter splitter = form_.splitter();
  for (const std::string_view row : split_rows(text, splitter)) {
    if (preview_.size() == most_rows || preview_.size() * width() >= most_cells) return;
    if (!splitter.split(row).empty() || splitter.cells().size() != width()) return;
    preview_.emplace_back(splitter.cells().begin(), splitter.cells().end());
  }
}

std::vector<std::string> TextTable::peek() const {
  return preview_.empty() ? std::vector<std::string>() : preview_.front();
}

void TextTable::skip_header() {
  while (lines_read_ < top_line_ && read_row()) continue;
}

std::optional<Line> TextTable::read_row() {
  const std::optional<Line> row = rows_ ? rows_->next() : std::nullopt;
  if (!row) return row;
  line_number_ = lines_read_ + 1;
  lines_read_ += 1 + rows_->line_breaks();
  return row;
}

bool TextTable::skips(std::string_view row) {
  if (!is_blank(row, form_.dialect.separator) && width() > 0) return false;
  if (is_white_space(row)) return true;
  if (keeps_empty_rows_) return false;
  ++empty_rows_;
  return true;
}

/// Splits a row of whole numbers at tabs and spaces alike, since edge lists that were edited by
/// hand mix the two. Returns whether that gives the right width.
bool TextTable::split_at_any_space(std::string_view row) {
  if (form_.dialect.separator != '\t' && form_.dialect.separator != ' ') return false;
  if (row.find_first_not_of("0123456789 \t\r") != std::string_view::npos) return false;
  spaced_row_ = replace_all(std::string(row), "\t", " ");
  if (!by_spaces_.split(spaced_row_).empty() || by_spaces_.cells().size() != width()) return false;
  cells_ = by_spaces_.cells();
  return true;
}

bool TextTable::next() {
  while (const std::optional<Line> row = read_row()) {
    if (skips(row->text)) continue;
    const CellSplitter& splitter = rows_->split();
    cells_ = splitter.cells();
    const bool is_valid = splitter.problem().empty() && cells_.size() == width();
    // An id may start like a comment, so such a line is skipped only if it is no valid row.
    if (is_comment(row->text) && (!is_valid || form_.dialect.separator == ' ')) continue;
    if (!splitter.problem().empty()) throw error("{}", splitter.problem());
    if (is_valid || split_at_any_space(row->text)) return true;
    const bool is_cut = !row->is_terminated && cells_.size() < width();
    throw error("the row has {}, but the others have {}{}", count_of(cells_.size(), "cell"),
                width(), is_cut ? "; the file seems truncated" : "");
  }
  return false;
}

}  // namespace rondo::io
