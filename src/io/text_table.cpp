#include "io/text_table.hpp"

#include <algorithm>
#include <map>

#include <fmt/ranges.h>

#include "core/text.hpp"

namespace rondo::io {
namespace {

constexpr std::size_t kHeadLines = 64;
constexpr std::size_t kMostTitleLines = 20;

bool is_comment(std::string_view line) {
  return (line.starts_with('#') || line.starts_with('%')) &&
         (line.size() == 1 || line[1] == ' ' || line[1] == '\r');
}

}  // namespace

TextTable::TextTable(const Path& path, std::optional<char> separator, EmptyCells empty_cells)
    : name_(path.string()),
      empty_cells_(empty_cells),
      stream_(File::open(path)),
      is_at_end_(!stream_.next_member()),
      separator_(separator.value_or('\t')),
      splitter_(separator_) {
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
  if (!separator) choose_separator();
  std::erase_if(head_, [&](const HeadLine& line) { return passes_over(line.text); });
  if (head_.size() == 1 && head_[0].text.find('\r') < head_[0].text.find_last_not_of('\r')) {
    throw error("its lines end in CR alone; save it with LF or CRLF");
  }
  width_ = fit_of(separator_).width;
  find_title();
}

bool TextTable::passes_over(std::string_view line) {
  if (line.find_first_not_of(" \r") == std::string_view::npos) return true;
  if (empty_cells_ == EmptyCells::are_a_row || !is_blank(line, separator_)) return false;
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
    if (!passes_over(line)) return line;
  }
  return std::nullopt;
}

/// The commonest width among the first rows.
TextTable::Fit TextTable::fit_of(char separator) const {
  CellSplitter splitter(separator);
  std::map<std::size_t, std::size_t> rows_by_width;
  Fit best{head_.empty() ? 0U : 1U, 0};
  for (const HeadLine& line : head_) {
    if (!splitter.split(line.text).empty()) continue;
    const std::size_t width = splitter.cells().size();
    if (++rows_by_width[width] > best.rows) best = {width, rows_by_width[width]};
  }
  return best;
}

void TextTable::choose_separator() {
  std::size_t most_rows = 0;
  for (const char candidate : {'\t', ';', ',', '|', ' '}) {
    const Fit fit = fit_of(candidate);
    // Spaces also follow commas and fill titles, so they separate only if nothing else does.
    if (fit.width < 2 || fit.rows <= most_rows || (candidate == ' ' && most_rows > 0)) continue;
    most_rows = fit.rows;
    separator_ = candidate;
  }
  splitter_ = CellSplitter(separator_);
}

/// A title has another width, or one cell that a spreadsheet has padded.
void TextTable::find_title() {
  for (std::size_t line = 0; line < std::min(head_.size(), kMostTitleLines + 1); ++line) {
    if (!splitter_.split(head_[line].text).empty() || cells().size() != width_) continue;
    const auto is_empty = [](std::string_view cell) { return cell.empty(); };
    if (width_ > 1 && std::ranges::all_of(cells().subspan(1), is_empty)) continue;
    title_lines_ = line;
    return;
  }
}

std::vector<std::string> TextTable::peek(std::size_t offset) const {
  CellSplitter splitter(separator_);
  const std::size_t line = title_lines_ + offset;
  if (line >= head_.size() || !splitter.split(head_[line].text).empty()) return {};
  if (splitter.cells().size() != width_) return {};
  return {splitter.cells().begin(), splitter.cells().end()};
}

void TextTable::skip_header() {
  for (; title_lines_ > 0; --title_lines_) head_.pop_front();
  next();
}

/// Edge lists that were edited by hand mix tabs and spaces. Between numbers, both are safe to take.
bool TextTable::split_at_any_space(std::string_view line) {
  if (separator_ != '\t' && separator_ != ' ') return false;
  if (line.find_first_not_of("0123456789 \t\r") != std::string_view::npos) return false;
  std::string spaced = replace_all(std::string(line), "\t", " ");
  CellSplitter by_spaces(' ');
  if (!by_spaces.split(spaced).empty() || by_spaces.cells().size() != width_) return false;
  head_row_ = fmt::to_string(fmt::join(by_spaces.cells(), std::string_view(&separator_, 1)));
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
  // Among the rows, an id may start like a comment, so a comment must not look like a row.
  do {
    line = next_line();
    if (!line) return false;
    problem = splitter_.split(*line);
  } while (is_comment(*line) &&
           (!problem.empty() || cells().size() != width_ || separator_ == ' '));
  if (!problem.empty()) throw error("{}", problem);
  if (cells().size() != width_ && !split_at_any_space(*line)) {
    const bool is_cut = is_at_end_ && head_.empty() && unread_ == buffer_.size() &&
                        !buffer_.ends_with('\n') && cells().size() < width_;
    throw error("the row has {}, but the others have {}{}", count_of(cells().size(), "cell"),
                width_, is_cut ? "; the file seems truncated" : "");
  }
  return true;
}

double TextTable::number(std::size_t column) const {
  const std::string_view cell = cells()[column];
  if (cell.empty()) throw error("column {} is empty", column + 1);
  const Number result = parse_number(cell, separator_);
  if (!result.problem.empty()) {
    throw error("column {}: {} {}", column + 1, quote(cell), result.problem);
  }
  return result.value;
}

}  // namespace rondo::io
