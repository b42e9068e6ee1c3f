#include "table/row_parser.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <limits>

#include <fmt/format.h>

#include "core/text.hpp"
#include "table/header.hpp"

namespace rondo::table {
namespace {

/// Drops the decimals that pandas gives a column with gaps. False for other spellings of a number,
/// such as 1,005, 1e+05 and (1), which would pass for unseen tokens. A word is a token like any
/// other.
bool normalize_code(std::string_view& code) {
  constexpr std::string_view digits = "0123456789";
  const std::size_t end = code.find_first_not_of(digits, code.starts_with('-') ? 1 : 0);
  if (end == std::string_view::npos) return true;
  const std::string_view rest = code.substr(end);
  if (end > 0 && (rest == ".0" || rest == ",0" || rest == ".00" || rest == ",00")) {
    code = code.substr(0, end);
    return true;
  }
  const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0; };
  const bool has_exponent =
      rest.find('+') != std::string_view::npos && io::parse_number(code, ';').problem.empty();
  if (has_exponent) return false;
  return code.find_first_of(digits) == std::string_view::npos ||
         std::ranges::any_of(code, is_letter);
}

bool strip_pair(std::string_view& text, char first, char last) {
  if (text.size() < 2 || text.front() != first || text.back() != last) return false;
  text = text.substr(1, text.size() - 2);
  return true;
}

}  // namespace

bool looks_missing(std::string_view cell) {
  constexpr std::array<std::string_view, 9> markers{"na",   "n/a", "#n/a", "nan", "null",
                                                    "none", "\\n", "?",    "-"};
  return std::ranges::count(markers, to_lower(cell)) > 0;
}

void split_bag(std::string_view cell, char separator, std::vector<std::string_view>& values) {
  // Python and JSON write a list as ['a', 'b'].
  const bool is_list = separator == ',' && strip_pair(cell, '[', ']');
  values.clear();
  for (std::size_t begin = 0; begin < cell.size();) {
    const std::size_t end = std::min(cell.find(separator, begin), cell.size());
    std::string_view value = io::trim(cell.substr(begin, end - begin));
    if (is_list && !strip_pair(value, '\'', '\'')) strip_pair(value, '"', '"');
    if (!value.empty()) values.push_back(value);
    begin = end + 1;
  }
  if (values.empty()) values.emplace_back("");
}

RowParser::RowParser(const Layout& layout)
    : layout_(layout), splitter_(layout.separator), number_marks_(layout.schema.missing_values) {
  const Schema& schema = layout.schema;
  row_.numbers.resize(schema.numbers.size());
  row_.tokens.resize(schema.tokens.size());
  row_.bags.resize(schema.bags.size());
  row_.ignored.resize(schema.ignored.size());
  for (std::size_t i = 0; i < layout.columns.size(); ++i) {
    if (schema.holds_codes(layout.columns[i])) code_columns_.push_back(i);
  }
  number_marks_.insert(number_marks_.end(), schema.missing_numbers.begin(),
                       schema.missing_numbers.end());
  for (const std::string& marker : number_marks_) {
    const io::Number number = io::parse_number(marker, '\t');
    if (!marker.empty() && number.problem.empty()) missing_numbers_.push_back(number.value);
  }
}

inline std::string_view RowParser::unmarked(std::string_view cell) const {
  for (const std::string& marker : layout_.schema.missing_values) {
    if (cell == marker) return {};
  }
  return cell;
}

inline std::string_view RowParser::take(const Column& column, std::string_view cell) {
  if (column.kind == Kind::token) {
    row_.tokens[column.slot] = unmarked(cell);
    return {};
  }
  if (column.kind != Kind::number) return take_other(column, cell);
  for (const std::string& marker : number_marks_) {
    if (cell == marker) cell = {};
  }
  const io::Number number = io::parse_number(cell, layout_.separator);
  const bool is_missing = cell.empty() || std::ranges::count(missing_numbers_, number.value) > 0;
  row_.numbers[column.slot] = is_missing ? std::numeric_limits<double>::quiet_NaN() : number.value;
  return number.problem;
}

std::string_view RowParser::take_other(const Column& column, std::string_view cell) {
  const std::string_view value = unmarked(cell);
  if (column.kind == Kind::label) {
    const LabelValues& values = layout_.schema.label_values;
    const std::optional<bool> label = values.parse(value, layout_.separator);
    row_.label = label.value_or(false) ? 1 : 0;
    if (label || (value.empty() && layout_.label_may_be_empty)) return {};
    return values.are_listed() ? "is none of the label's values" : "is neither 0 nor 1";
  }
  if (column.kind == Kind::weight) {
    const io::Number number = io::parse_number(value, layout_.separator);
    row_.weight = static_cast<float>(number.value);
    return value.empty() || number.value < 0 ? "is no weight of 0 or more" : number.problem;
  }
  if (column.kind == Kind::bag) {
    const Bag& bag = layout_.schema.bags[column.slot];
    std::vector<std::string_view>& values = row_.bags[column.slot];
    split_bag(value, bag.separator, values);
    row_.surplus_values += values.size() - std::min(values.size(), bag.max_values);
  }
  if (column.kind == Kind::id) row_.id = cell;
  if (column.kind == Kind::ignored) row_.ignored[column.slot] = cell;
  return column.kind == Kind::empty && !value.empty() ? "stands beyond the last column" : "";
}

RowParser::Outcome RowParser::take_empty_row() {
  row_.surplus_values = 0;
  // Only a label could be at fault, and rows that are scored need none.
  for (const Column& column : layout_.columns) take(column, {});
  row_.carried = row_.standard_text = {};
  return Outcome::row;
}

RowParser::Outcome RowParser::parse(std::string_view line, bool is_terminated) {
  if (is_blank(line)) return Outcome::blank;
  if (has_only_empty_cells(line)) return take_empty_row();
  if (line.size() > kMaxLineBytes) return reject("the line is longer than 64 KiB");
  if (const auto problem = splitter_.split(line); !problem.empty()) {
    return reject(std::string(problem));
  }
  const std::span<const std::string_view> cells = splitter_.cells();
  const std::span<const Column> columns = layout_.columns;
  const bool is_short = cells.size() < columns.size();
  if (cells.size() > columns.size() || cells.size() < layout_.fewest_cells ||
      (is_short && !is_terminated)) {
    return reject_width(cells.size(), is_terminated);
  }
  const auto cell = [&](std::size_t i) { return i < cells.size() ? cells[i] : std::string_view(); };
  row_.surplus_values = 0;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const std::string_view problem = take(columns[i], cell(i));
    if (!problem.empty()) return reject_cell(i, cell(i), problem);
  }
  for (const std::size_t i : code_columns_) {
    std::string_view& code = row_.tokens[columns[i].slot];
    if (!normalize_code(code))
      return reject_cell(i, cell(i), "is no code in plain digits, which the schema expects");
    code = unmarked(code);
  }
  if (layout_.carried) row_.carried = cell(*layout_.carried);
  const bool is_verbatim =
      layout_.is_standard && !is_short && splitter_.was_plain() && !line.ends_with('\r');
  row_.standard_text = is_verbatim ? line : std::string_view();
  return is_short ? Outcome::short_row : Outcome::row;
}

std::string RowParser::describe_surplus() const {
  for (std::size_t i = 0; i < row_.bags.size(); ++i) {
    const Bag& bag = layout_.schema.bags[i];
    if (row_.bags[i].size() <= bag.max_values) continue;
    return fmt::format("column {} has {}, and room for {}", shown(bag.name),
                       count_of(row_.bags[i].size(), "value"), bag.max_values);
  }
  return {};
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
  const Column& column = layout_.columns[position];
  std::string text = fmt::format("column {}", position + 1);
  if (!column.name.empty()) text += fmt::format(" ({})", shown(column.name));
  text += fmt::format(": {} {}", quote(cell), cause);
  if (column.kind == Kind::number && looks_missing(cell)) {
    text += fmt::format("; if it marks an empty cell, pass --missing-values {}", quote(cell));
  }
  if (const LabelValues& values = layout_.schema.label_values;
      column.kind == Kind::label && values.are_listed()) {
    text += fmt::format(", such as {} and {}", quote(values.positive.front()),
                        quote(values.negative.front()));
  }
  return reject(std::move(text));
}

}  // namespace rondo::table
