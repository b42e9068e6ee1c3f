#include "io/text_form.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "core/range.hpp"

namespace rondo::io {
namespace {

constexpr std::size_t kMaxTitleLines = 20;

using Lines = std::span<const std::string_view>;

std::size_t count_filled(Cells cells) {
  return cells.size() - std::ranges::count(cells, std::string_view());
}

/// Returns how much a line of `width` cells counts: one for each separator that the caller needs.
std::size_t weight_of(std::size_t width, const FormHints& hints) {
  return std::max<std::size_t>(std::min(width, hints.width), 2) - 1;
}

/// Returns the form that the lines have if `separator` splits them.
TextForm measure(Lines lines, char separator, const FormHints& hints) {
  TextForm form{.separator = separator, .width = lines.empty() ? 0U : 1U};
  CellSplitter splitter(separator);
  std::map<std::size_t, std::size_t> lines_by_width;
  std::size_t split_lines = 0;
  for (const std::string_view line : lines) {
    if (!splitter.split(line).empty() || is_blank(line, separator)) continue;
    ++lines_by_width[splitter.cells().size()];
    split_lines += splitter.cells().size() > 1 ? 1 : 0;
    form.filled += count_filled(splitter.cells());
  }
  form.filled = ceil_div(form.filled, std::max<std::size_t>(lines.size(), 1));
  std::size_t most = 0;
  for (const auto& [width, count] : lines_by_width) {
    if (count * weight_of(width, hints) < most) continue;
    most = count * weight_of(width, hints);
    form.width = width;
  }
  // Cells never contain tabs, and trailing tabs may have been stripped, so a line of any width
  // counts as evidence for tabs.
  if (form.width > 1) {
    form.fitting_lines = separator == '\t' ? split_lines : lines_by_width[form.width];
  }
  return form;
}

TextForm detect_separator(Lines lines, const FormHints& hints) {
  if (hints.separator) return measure(lines, *hints.separator, hints);
  // If the first line as a whole is the header, there is one column, whatever its cells hold.
  if (hints.knows_all_names &&
      hints.is_header({{trim(lines[0].substr(0, lines[0].find('\r')))}}) == true) {
    return measure(lines, '\t', hints);
  }
  std::vector<TextForm> forms;
  for (const char separator : kSeparators.substr(1, 4)) forms.push_back(measure(lines, separator, hints));
  const TextForm best = std::ranges::max(forms, {}, [&](const TextForm& form) {
    return std::tuple(form.fitting_lines * weight_of(form.width, hints),
                      hints.width == 0 ? form.width : 0,
                      form.separator == hints.preferred_separator);
  });
  if (best.fitting_lines > 0 || !hints.allows_spaces) return best;
  // Spaces also follow commas and fill titles, so they separate only if nothing else does.
  const TextForm spaced = measure(lines, ' ', hints);
  return spaced.fitting_lines > 0 ? spaced : best;
}

/// A title has another width than the rows, or a few cells that a spreadsheet has padded.
bool is_title(Cells cells, const TextForm& form, const FormHints& hints) {
  // A line with many of the expected cells is a bad row, which must not be skipped in silence.
  if (hints.knows_all_names && count_filled(cells) > std::max<std::size_t>(hints.width / 4, 3))
    return false;
  if (cells.size() != form.width && form.separator != '\t') return true;
  if (form.width > 1 && count_filled(cells.subspan(1)) == 0) return true;
  return (cells.size() < form.width || cells.back().empty()) &&
         2 * count_filled(cells) <= form.filled;
}

/// Lets each cell of `top` vote on whether it is the name of its column, or one of its values.
bool looks_like_header(Cells top, Lines below, const TextForm& form, const FormHints& hints) {
  struct ColumnValues {
    std::size_t filled = 0;
    std::size_t numbers = 0;
    bool has_top = false;
    std::set<std::string> distinct;
  };
  std::vector<ColumnValues> columns(top.size());
  CellSplitter splitter(form.separator);
  // Among ids, only numbers right below can show a header. Two lines of words stay ambiguous.
  const auto is_numeric = [&](std::string_view cell) {
    return is_number(cell, form.decimal_mark());
  };
  const bool has_number_below = !below.empty() && splitter.split(below.front()).empty() &&
                                std::ranges::any_of(splitter.cells(), is_numeric);
  if (!hints.is_usual_name && !has_number_below) return false;
  for (const std::string_view line : below) {
    if (!splitter.split(line).empty() || std::ranges::equal(splitter.cells(), top)) continue;
    for (std::size_t i = 0; i < std::min(top.size(), splitter.cells().size()); ++i) {
      const std::string_view cell = splitter.cells()[i];
      if (cell.empty()) continue;
      ++columns[i].filled;
      columns[i].numbers += is_numeric(cell) ? 1 : 0;
      columns[i].has_top |= cell == top[i];
      if (hints.is_usual_name) columns[i].distinct.emplace(cell);
    }
  }
  int votes = 0;
  for (std::size_t i = 0; i < top.size(); ++i) {
    if (top[i].empty() || looks_missing(top[i])) continue;
    const ColumnValues& column = columns[i];
    const bool is_no_category =
        hints.is_usual_name &&
        (5 * column.distinct.size() <= column.filled || hints.is_usual_name(top[i]));
    if (column.has_top || is_numeric(top[i])) {
      --votes;
    } else if (2 * column.numbers > column.filled || is_no_category) {
      ++votes;
    }
  }
  return votes > 0;
}

}  // namespace

TextForm detect_form(Lines lines, const FormHints& hints) {
  TextForm form = detect_separator(lines, hints);
  CellSplitter splitter(form.separator);
  const auto take_line = [&](std::size_t line) {
    form.title_lines = line;
    if (!hints.is_header || !splitter.split(lines[line]).empty()) return form;
    const std::optional<bool> verdict = hints.is_header(splitter.cells());
    form.has_header =
        verdict ? *verdict
                : looks_like_header(splitter.cells(), lines.subspan(line + 1), form, hints);
    return form;
  };
  for (std::size_t i = 0; i < std::min(lines.size(), kMaxTitleLines + 1); ++i) {
    if (!splitter.split(lines[i]).empty()) continue;
    const bool is_known = hints.knows_all_names && hints.is_header(splitter.cells()) == true;
    if (is_known || !is_title(splitter.cells(), form, hints)) return take_line(i);
  }
  return lines.empty() ? form : take_line(0);
}

}  // namespace rondo::io
