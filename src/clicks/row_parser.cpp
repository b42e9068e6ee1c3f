#include "rondo/clicks/row_parser.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <tuple>

#include <fmt/format.h>

#include "rondo/core/text.hpp"

namespace rondo::clicks {
namespace {

using Use = Layout::Use;

bool is_standard(const Layout& layout) {
  const auto place = [](const Layout::Column& column) { return std::tie(column.use, column.slot); };
  return layout.separator == '\t' && layout.missing_values.empty() &&
         layout.columns.front().use == Use::label && layout.columns.back().use == Use::token &&
         std::ranges::is_sorted(layout.columns, {}, place);
}

bool looks_missing(std::string_view cell) {
  constexpr std::array<std::string_view, 9> markers{"na",   "n/a", "#n/a", "nan", "null",
                                                    "none", "\\n", "?",    "-"};
  return std::ranges::count(markers, to_lower(cell)) > 0;
}

}  // namespace

std::optional<bool> parse_label(std::string_view cell, char separator) {
  const io::Number number = io::parse_number(cell, separator);
  if (!cell.empty() && number.problem.empty() && (number.value == 0 || number.value == 1)) {
    return number.value == 1;
  }
  const std::string word = to_lower(cell);
  if (word == "true" || word == "false") return word == "true";
  return std::nullopt;
}

RowParser::RowParser(const Layout& layout)
    : layout_(layout), is_standard_(is_standard(layout)), splitter_(layout.separator) {
  row_.numbers.resize(layout.count(Use::number));
  row_.tokens.resize(layout.count(Use::token));
}

inline std::string_view RowParser::take(const Layout::Column& column, std::string_view cell) {
  for (const std::string& marker : layout_.missing_values) {
    if (cell == marker) cell = {};
  }
  if (column.use == Use::token) {
    row_.tokens[column.slot] = cell;
  } else if (column.use == Use::number) {
    const io::Number number = io::parse_number(cell, layout_.separator);
    row_.numbers[column.slot] =
        cell.empty() ? std::numeric_limits<double>::quiet_NaN() : number.value;
    return number.problem;
  } else if (column.use == Use::label) {
    const std::optional<bool> label = parse_label(cell, layout_.separator);
    if (!label && !(cell.empty() && layout_.label_may_be_empty)) return "is neither 0 nor 1";
    row_.label = label.value_or(false) ? 1 : 0;
  } else if (column.use == Use::empty && !cell.empty()) {
    return "stands beyond the last column";
  }
  return {};
}

RowParser::Outcome RowParser::parse(std::string_view line, bool is_terminated) {
  if (is_blank(line)) return Outcome::blank;
  if (line.size() > kMaxLineBytes) return reject("the line is longer than 64 KiB");
  if (const auto problem = splitter_.split(line); !problem.empty()) {
    return reject(std::string(problem));
  }
  const std::span<const std::string_view> cells = splitter_.cells();
  const std::span<const Layout::Column> columns = layout_.columns;
  const bool is_short = cells.size() < columns.size();
  if (cells.size() > columns.size() || cells.size() < layout_.fewest_cells ||
      (is_short && !is_terminated)) {
    return reject_width(cells.size(), is_terminated);
  }
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const std::string_view cell = i < cells.size() ? cells[i] : std::string_view();
    const std::string_view problem = take(columns[i], cell);
    if (!problem.empty()) return reject_cell(i, cell, problem);
  }
  const bool is_verbatim =
      is_standard_ && !is_short && splitter_.was_plain() && !line.ends_with('\r');
  row_.standard_text = is_verbatim ? line : std::string_view();
  return is_short ? Outcome::short_row : Outcome::row;
}

RowParser::Outcome RowParser::reject(std::string problem) {
  problem_ = std::move(problem);
  return Outcome::bad;
}

RowParser::Outcome RowParser::reject_width(std::size_t cells, bool is_terminated) {
  const bool is_cut = !is_terminated && cells < layout_.columns.size();
  return reject(fmt::format("the row has {}, not {}{}", count_of(cells, "column"),
                            layout_.columns.size(),
                            is_cut ? ", and no line end: the file is truncated" : ""));
}

RowParser::Outcome RowParser::reject_cell(std::size_t position, std::string_view cell,
                                          std::string_view cause) {
  const Layout::Column& column = layout_.columns[position];
  std::string text = fmt::format("column {}", position + 1);
  if (!column.name.empty()) text += fmt::format(" ({})", column.name);
  text += fmt::format(": {} {}", quote(cell), cause);
  if (column.use == Use::number && looks_missing(cell)) {
    text += fmt::format("; if it marks an empty cell, pass --missing-values {}", quote(cell));
  }
  return reject(std::move(text));
}

}  // namespace rondo::clicks
