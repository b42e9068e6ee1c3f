#include "io/text_form.hpp"

#include <algorithm>
#include <cctype>
#include <limits>
#include <map>
#include <set>
#include <tuple>

namespace rondo::io {
namespace {

constexpr std::size_t kMaxTitleLines = 20;

using Rows = std::span<const std::string_view>;

std::size_t count_filled(Cells cells) {
  return cells.size() - std::ranges::count(cells, std::string_view());
}

/// Returns how much a row of `width` cells counts: one for each separator that the caller needs.
std::size_t weight_of(std::size_t width, const FormHints& hints) {
  return std::max<std::size_t>(std::min(width, hints.width), 2) - 1;
}

/// Returns the form that the text has in this dialect.
TextForm measure(std::string_view head, const Dialect& dialect, const FormHints& hints) {
  CellSplitter splitter(dialect);
  const std::vector<std::string_view> rows = split_rows(head, splitter);
  TextForm form{.dialect = dialect, .width = rows.empty() ? 0U : 1U, .rows = rows.size()};
  std::map<std::size_t, std::size_t> rows_by_width;
  std::size_t divided_rows = 0;
  for (const std::string_view row : rows) {
    if (!splitter.split(row).empty()) continue;
    ++rows_by_width[splitter.cells().size()];
    divided_rows += splitter.cells().size() > 1 ? 1 : 0;
  }
  std::size_t most = 0;
  for (const auto& [width, count] : rows_by_width) {
    if (count * weight_of(width, hints) < most) continue;
    most = count * weight_of(width, hints);
    form.width = width;
  }
  // Cells seldom contain tabs, and trailing tabs may have been stripped, so a row of any width
  // counts as evidence for tabs.
  if (form.width > 1) {
    form.fitting_rows = dialect.separator == '\t' ? divided_rows : rows_by_width[form.width];
  }
  return form;
}

/// Returns the form that the text has if `separator` splits it, with escapes if they fit it better.
TextForm measure(std::string_view head, char separator, const FormHints& hints) {
  TextForm plain = measure(head, Dialect{separator}, hints);
  if (head.find(std::string{'\\', separator}) == std::string_view::npos &&
      head.find("\\\n") == std::string_view::npos) {
    return plain;
  }
  TextForm escaped = measure(head, Dialect{separator, /*has_escapes=*/true}, hints);
  const bool fits_better = escaped.rows - escaped.fitting_rows < plain.rows - plain.fitting_rows &&
                           2 * escaped.fitting_rows > plain.fitting_rows && escaped.rows > 1;
  return fits_better ? escaped : plain;
}

TextForm detect_separator(std::string_view head, const FormHints& hints) {
  if (hints.separator) return measure(head, *hints.separator, hints);
  std::string_view first = head.substr(std::min(head.find_first_not_of(" \r\n"), head.size()));
  first = trim(first.substr(0, first.find_first_of("\r\n")));
  // If the first line as a whole is the header, there is one column, whatever its cells hold.
  if (hints.knows_all_names && hints.is_header({{first}}) == true)
    return measure(head, '\t', hints);

  std::vector<TextForm> forms;
  for (const char separator : kSeparators) {
    if (separator != '\t' && head.find(spelling_of(separator)) == std::string_view::npos) continue;
    forms.push_back(measure(head, separator, hints));
  }
  TextForm best = std::ranges::max(forms, {}, [&](const TextForm& form) {
    const char separator = form.dialect.separator;
    // Commas may separate the values of a vector in every row, but control characters do not.
    const std::size_t width =
        separator <= '\t' ? std::numeric_limits<std::size_t>::max() : form.width;
    return std::tuple(form.fitting_rows * weight_of(form.width, hints),
                      hints.width == 0 ? width : 0, separator == hints.usual.separator);
  });
  // Spaces also follow commas and fill titles, so they separate only if nothing else does. Pairs
  // of colons on both sides of a space are more likely part of the ids, as in IPv6 addresses.
  const bool has_colons_in_ids =
      best.dialect.separator == ':' && first.find("::", first.find(' ')) != std::string_view::npos;
  if (!hints.allows_spaces || (best.fitting_rows > 0 && !has_colons_in_ids)) return best;
  TextForm spaced = measure(head, ' ', hints);
  return spaced.fitting_rows >= std::max<std::size_t>(best.fitting_rows, 1) ? spaced : best;
}

/// Returns the mean number of cells in a row that are not empty.
std::size_t usually_filled(Rows rows, const TextForm& form) {
  CellSplitter splitter = form.splitter();
  std::size_t filled = 0;
  for (const std::string_view row : rows) {
    if (splitter.split(row).empty()) filled += count_filled(splitter.cells());
  }
  return ceil_div(filled, rows.size());
}

/// A title has another width than the rows, or a few cells that a spreadsheet has padded.
bool is_title(Cells cells, const TextForm& form, std::size_t filled, const FormHints& hints) {
  // A line with many of the expected cells is a bad row, which must not be skipped in silence.
  if (hints.knows_all_names && count_filled(cells) > std::max<std::size_t>(hints.width / 4, 3))
    return false;
  if (cells.size() != form.width && form.dialect.separator != '\t') return true;
  if (form.width > 1 && count_filled(cells.subspan(1)) == 0) return true;
  return (cells.size() < form.width || cells.back().empty()) && 2 * count_filled(cells) <= filled;
}

/// Whether a cell is a number with either decimal mark.
bool is_numeric(std::string_view cell) {
  return may_group_digits(cell) || is_number(cell, DecimalMark::point_or_comma);
}

/// The values that stand below one cell of a possible header.
struct ValuesBelow {
  std::size_t filled = 0;
  std::size_t numbers = 0;
  std::size_t repeats = 0;  // How many equal that cell.
  std::set<std::string> distinct;
};

std::vector<ValuesBelow> values_below(Cells top, Rows below, const TextForm& form,
                                      bool keeps_distinct) {
  std::vector<ValuesBelow> columns(top.size());
  CellSplitter splitter = form.splitter();
  for (const std::string_view row : below) {
    if (!splitter.split(row).empty() || std::ranges::equal(splitter.cells(), top)) continue;
    for (std::size_t i = 0; i < std::min(top.size(), splitter.cells().size()); ++i) {
      const std::string_view cell = splitter.cells()[i];
      if (cell.empty()) continue;
      ++columns[i].filled;
      columns[i].numbers += is_numeric(cell) ? 1 : 0;
      columns[i].repeats += cell == top[i] ? 1 : 0;
      if (keeps_distinct) columns[i].distinct.emplace(cell);
    }
  }
  return columns;
}

/// Lets each cell of `top` vote on whether it is the name of its column, or one of its values.
bool looks_like_header(Cells top, Rows below, const TextForm& form, const FormHints& hints) {
  // Among ids, only numbers right below can show a header. Two lines of words stay ambiguous.
  CellSplitter splitter = form.splitter();
  const bool has_number_below = !below.empty() && splitter.split(below.front()).empty() &&
                                std::ranges::any_of(splitter.cells(), is_numeric);
  const bool has_categories = hints.is_usual_name != nullptr;
  if (!has_categories && !has_number_below) return false;
  const std::vector<ValuesBelow> columns = values_below(top, below, form, has_categories);

  int votes = 0;
  int rare_whole_numbers = 0;
  bool has_word_above_numbers = false;
  for (std::size_t i = 0; i < top.size(); ++i) {
    if (top[i].empty() || looks_missing(top[i])) continue;
    const ValuesBelow& column = columns[i];
    const bool is_usual_name = has_categories && hints.is_usual_name(top[i]);
    if (is_numeric(top[i])) {
      --votes;
      const bool is_whole = top[i].find_first_not_of("0123456789") == std::string_view::npos;
      rare_whole_numbers += is_whole && 10 * column.repeats <= column.filled ? 1 : 0;
    } else if (column.repeats > 0) {
      --votes;
    } else if (column.numbers == column.filled && column.filled > 0) {
      if (is_usual_name) return true;
      ++votes;
      has_word_above_numbers |= std::isdigit(static_cast<unsigned char>(top[i].front())) == 0;
    } else if (2 * column.numbers > column.filled || is_usual_name ||
               (has_categories && 5 * column.distinct.size() <= column.filled)) {
      ++votes;
    }
  }
  // Whole numbers may be names too, if a word beside them is one and no name occurs twice.
  const bool are_distinct = std::set(top.begin(), top.end()).size() == top.size();
  return votes + (has_word_above_numbers && are_distinct ? rare_whole_numbers : 0) > 0;
}

/// Whether the first row is a header as R writes it, with no cell above the quoted row names.
bool lacks_cell_above_row_names(Rows rows, std::size_t cells, const TextForm& form) {
  if (cells + 1 != form.width || cells < 2 || rows.size() < 2) return false;
  const auto last_of = [](std::string_view row) { return row[row.find_last_not_of('\r')]; };
  // A separator at the end of each row would also make the rows wider than the header.
  return last_of(rows[0]) == '"' && last_of(rows[1]) != form.dialect.separator &&
         std::ranges::all_of(rows, [](std::string_view row) { return row.starts_with('"'); });
}

}  // namespace

Head look_at_head(LineReader& lines, std::size_t bytes) {
  constexpr std::ptrdiff_t fewest_lines = 8;
  for (;; bytes *= 4) {
    const std::string_view text = lines.look_ahead(bytes).substr(0, bytes);
    if (text.size() < bytes) return {text};
    const std::ptrdiff_t count = std::ranges::count(text, '\n');
    if (count < fewest_lines && bytes <= kMaxRowBytes) continue;
    return {count == 0 ? text : text.substr(0, text.rfind('\n') + 1), /*is_whole=*/false};
  }
}

std::vector<std::string_view> split_rows(std::string_view text, CellSplitter splitter) {
  std::vector<std::string_view> rows;
  while (!text.empty()) {
    std::string_view row = text.substr(0, text.find('\n'));
    if (row.size() <= kMaxRowBytes && CellSplitter::may_continue(row)) {
      row = text.substr(0, splitter.split_first(text, /*is_whole=*/true).value());
    }
    text.remove_prefix(std::min(row.size() + 1, text.size()));
    const auto is_blank_with = [&](char separator) { return is_blank(row, separator); };
    if (std::ranges::none_of(kSeparators, is_blank_with)) rows.push_back(row);
  }
  return rows;
}

TextForm detect_form(std::string_view head, const FormHints& hints) {
  TextForm form = detect_separator(head, hints);
  CellSplitter splitter = form.splitter();
  const std::vector<std::string_view> rows = split_rows(head, splitter);
  if (rows.empty()) return form;
  const std::size_t filled = usually_filled(rows, form);
  const auto take_row = [&](std::size_t row) {
    form.top = Range{0, rows[row].size()}.moved_by(rows[row].data() - head.data());
    if (!hints.is_header || !splitter.split(rows[row]).empty()) return form;
    std::vector<std::string_view> cells(splitter.cells().begin(), splitter.cells().end());
    if (row == 0 && lacks_cell_above_row_names(rows, cells.size(), form)) {
      cells.insert(cells.begin(), std::string_view());
    }
    const std::optional<bool> verdict = hints.is_header(cells);
    if (verdict ? *verdict : looks_like_header(cells, Rows(rows).subspan(row + 1), form, hints)) {
      form.names.assign(cells.begin(), cells.end());
      form.width = cells.size();
    }
    return form;
  };
  for (std::size_t i = 0; i < std::min(rows.size(), kMaxTitleLines + 1); ++i) {
    if (!splitter.split(rows[i]).empty()) continue;
    const Cells cells = splitter.cells();
    if (i == 0 && lacks_cell_above_row_names(rows, cells.size(), form)) break;
    const bool is_known = hints.knows_all_names && hints.is_header(cells) == true;
    if (is_known || !is_title(cells, form, filled, hints)) return take_row(i);
  }
  return take_row(0);
}

}  // namespace rondo::io
