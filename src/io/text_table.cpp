#include "io/text_table.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "core/text.hpp"

namespace rondo::io {
namespace {

constexpr std::size_t kHeadLines = 64;

bool is_comment(std::string_view line) {
  return (line.starts_with('#') || line.starts_with('%')) &&
         (line.size() == 1 || line[1] == ' ' || line[1] == '\r');
}

}  // namespace

TextTable::TextTable(const File& file, FormHints hints, bool keeps_empty_rows)
    : name_(file.path().string()),
      keeps_empty_rows_(keeps_empty_rows),
      stream_(file),
      is_at_end_(!stream_.next_member()),
      form_{.separator = hints.separator.value_or('\t')} {
  if (stream_.is_tar()) throw bad_input("{}: is a tar archive; unpack it first", name_);
  fill();
  unread_ = start_of_text(buffer_, name_);
  for (std::size_t bytes = 0; head_.size() < kHeadLines && bytes < 2 * kMaxLineBytes;) {
    const std::optional<std::string_view> line = read_line();
    if (!line) break;
    if (head_.empty() && is_comment(*line)) continue;
    head_.push_back({std::string(*line), lines_read_});
    bytes += line->size();
  }
  std::vector<std::string_view> lines;
  for (const HeadLine& line : head_) lines.push_back(line.text);
  hints.width = 2;
  hints.allows_spaces = true;
  form_ = detect_form(lines, hints);
  splitter_ = CellSplitter(form_.separator);
  // Rows of empty cells can be recognised only once the separator is known.
  const auto title = std::span(lines).first(form_.title_lines);
  const auto is_empty_row = [&](std::string_view line) { return is_blank(line, form_.separator); };
  if (!keeps_empty_rows_) form_.title_lines -= std::ranges::count_if(title, is_empty_row);
  std::erase_if(head_, [&](const HeadLine& line) { return skips(line.text); });
  if (head_.size() == 1 && head_[0].text.find('\r') < head_[0].text.find_last_not_of('\r')) {
    throw error("its lines end in CR alone; save it with LF or CRLF");
  }
  if (head_.empty()) form_ = {};
}

bool TextTable::skips(std::string_view line) {
  if (line.find_first_not_of(" \r") == std::string_view::npos) return true;
  if (keeps_empty_rows_ || !is_blank(line, form_.separator)) return false;
  ++empty_rows_;
  return true;
}

bool TextTable::fill() {
  if (is_at_end_) return false;
  buffer_.erase(0, std::exchange(unread_, 0));
  const std::size_t kept = buffer_.size();
  buffer_.resize(kept + std::max(kept, std::size_t{1} << 18U));
  const std::size_t count = stream_.read(std::as_writable_bytes(std::span(buffer_).subspan(kept)));
  is_at_end_ = kept + count < buffer_.size();
  buffer_.resize(kept + count);
  return count > 0;
}

std::optional<std::string_view> TextTable::read_line() {
  while (unread_ < buffer_.size() || fill()) {
    std::size_t end = buffer_.find('\n', unread_);
    while (end == std::string::npos && buffer_.size() - unread_ <= kMaxLineBytes && fill()) {
      end = buffer_.find('\n', unread_);
    }
    const std::string_view line = std::string_view(buffer_).substr(unread_, end - unread_);
    ++lines_read_;
    if (line.size() > kMaxLineBytes) {
      throw bad_input("{}:{}: the line is longer than 16 MiB", name_, lines_read_);
    }
    unread_ = std::min(buffer_.size(), unread_ + line.size() + 1);
    if (!skips(line)) return line;
  }
  return std::nullopt;
}

std::vector<std::string> TextTable::peek(std::size_t offset) const {
  CellSplitter splitter(form_.separator);
  const std::size_t line = form_.title_lines + offset;
  if (line >= head_.size() || !splitter.split(head_[line].text).empty()) return {};
  if (splitter.cells().size() != form_.width) return {};
  return {splitter.cells().begin(), splitter.cells().end()};
}

void TextTable::skip_header() {
  for (; form_.title_lines > 0; --form_.title_lines) head_.pop_front();
  next();
}

/// Splits a line of whole numbers at tabs and spaces alike, since edge lists that were edited by
/// hand mix the two. Returns whether that gives a row of the right width.
bool TextTable::split_at_any_space(std::string_view line) {
  if (form_.separator != '\t' && form_.separator != ' ') return false;
  if (line.find_first_not_of("0123456789 \t\r") != std::string_view::npos) return false;
  std::string spaced = replace_all(std::string(line), "\t", " ");
  CellSplitter by_spaces(' ');
  if (!by_spaces.split(spaced).empty() || by_spaces.cells().size() != form_.width) return false;
  head_row_ = fmt::to_string(fmt::join(by_spaces.cells(), std::string_view(&form_.separator, 1)));
  return splitter_.split(head_row_).empty();
}

std::optional<std::string_view> TextTable::next_line() {
  if (head_.empty()) {
    const std::optional<std::string_view> line = read_line();
    if (line) line_number_ = lines_read_;
    return line;
  }
  head_row_ = std::move(head_.front().text);
  line_number_ = head_.front().number;
  head_.pop_front();
  return head_row_;
}

bool TextTable::next() {
  std::optional<std::string_view> line;
  std::string_view problem;
  // An id may start like a comment, so such a line is skipped only if it is no valid row.
  do {
    line = next_line();
    if (!line) return false;
    problem = splitter_.split(*line);
  } while (is_comment(*line) &&
           (!problem.empty() || cells().size() != form_.width || form_.separator == ' '));
  if (!problem.empty()) throw error("{}", problem);
  if (cells().size() != form_.width && !split_at_any_space(*line)) {
    const bool is_cut = is_at_end_ && head_.empty() && unread_ == buffer_.size() &&
                        !buffer_.ends_with('\n') && cells().size() < form_.width;
    throw error("the row has {}, but the others have {}{}", count_of(cells().size(), "cell"),
                form_.width, is_cut ? "; the file seems truncated" : "");
  }
  return true;
}

}  // namespace rondo::io
