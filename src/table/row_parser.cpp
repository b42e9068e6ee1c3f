#include "table/row_parser.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <limits>

#include <fmt/format.h>

#include "core/text.hpp"
#include "table/cells/amounts.hpp"
#include "table/cells/tokens.hpp"
#include "table/column_names.hpp"

namespace rondo::table {
namespace {

constexpr double kEmptyNumber = std::numeric_limits<double>::quiet_NaN();

/// Drops the ".0" that pandas gives to whole numbers in a column with gaps. Returns false for other
/// spellings of a number, such as 1,005, 1e+05 and (1), which would pass for unseen tokens. Words
/// stay as they are.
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
  const bool has_exponent = rest.find('+') != std::string_view::npos &&
                            io::is_number(code, io::DecimalMark::point_or_comma);
  if (has_exponent) return false;
  return code.find_first_of(digits) == std::string_view::npos ||
         std::ranges::any_of(code, is_letter);
}

/// Reads a cell that is no plain number, but may be a marker of a missing one, or an amount.
io::Number read_unusual_number(Cursor& cursor, std::size_t column) {
  const std::string_view cell = cursor.text(column);
  if (io::looks_missing(cell)) return {kEmptyNumber, {}};
  return parse_amount(cell, cursor.decimal_mark(column)).value_or(cursor.number(column));
}

}  // namespace

RowParser::RowParser(const Layout& layout)
    : layout_(layout),
      number_markers_(layout.schema.missing_values),
      splitters_(layout.schema.bags.size() + 1) {
  const Schema& schema = layout.schema;
  row_.labels.resize(schema.labels.size());
  row_.numbers.resize(schema.numbers.size());
  row_.tokens.resize(schema.tokens.size());
  row_.bags.resize(schema.bags.size());
  row_.carried.resize(layout.carried_columns.size());
  row_.times.resize(schema.times.size());
  row_.vectors.resize(schema.vectors.size());
  for (std::size_t i = 0; i < layout.columns.size(); ++i) {
    const Column& column = layout.columns[i];
    const Mapping mapping{i, column.slot, column.kind};
    if (column.kind != Kind::extra && column.kind != Kind::ignored)
      (column.kind == Kind::token ? tokens_ : others_).push_back(mapping);
    if (schema.holds_codes(column)) codes_.push_back(mapping);
    if (schema.holds_booleans(column)) booleans_.push_back(mapping);
  }
  number_markers_.insert(number_markers_.end(), schema.missing_numbers.begin(),
                         schema.missing_numbers.end());
  for (const std::string& marker : number_markers_) {
    if (io::is_number(marker)) missing_numbers_.push_back(io::parse_number(marker).value);
  }
}

inline std::string_view RowParser::unless_missing(std::string_view cell) const {
  return std::ranges::count(layout_.schema.missing_values, cell) > 0 ? std::string_view() : cell;
}

inline std::string_view RowParser::take_number(Cursor& cursor, const Mapping& mapping) {
  io::Number number = cursor.number(mapping.column);
  if (!number_markers_.empty()) {
    const bool is_marker = cursor.is_text(mapping.column) &&
                           std::ranges::count(number_markers_, cursor.text(mapping.column)) > 0;
    if (is_marker) number.problem = {};
    if (is_marker || std::ranges::count(missing_numbers_, number.value) > 0) {
      number.value = kEmptyNumber;
    }
  }
  if (!number.problem.empty()) number = read_unusual_number(cursor, mapping.column);
  row_.numbers[mapping.slot] = number.value;
  return number.problem;
}

std::string_view RowParser::take_bag(std::string_view cell, std::size_t slot) {
  const Bag& bag = layout_.schema.bags[slot];
  std::vector<std::string_view>& values = row_.bags[slot];
  std::string_view problem;
  if (layout_.schema.unifies_spellings) {
    ListSplitter& splitter = splitters_[slot];
    if (io::looks_missing(cell)) cell = {};
    if (bag.holds_words) {
      splitter.split_words(cell);
    } else {
      problem = splitter.split(cell, bag.separator);
    }
    values.assign(splitter.items().begin(), splitter.items().end());
  } else {
    io::split_list(cell, {&bag.separator, 1}, /*allows_brackets=*/bag.separator == ',', values);
  }
  if (values.empty()) values.emplace_back("");
  if (!bag.is_history())
    row_.surplus_values += values.size() - std::min(values.size(), bag.max_values);
  return problem;
}

std::string_view RowParser::take_time(std::string_view cell, std::size_t slot) {
  io::Number time{kEmptyNumber, {}};
  if (!cell.empty()) time = parse_time(cell, layout_.schema.times[slot].format);
  if (!time.problem.empty() &&
      (io::looks_missing(cell) || std::ranges::count(number_markers_, cell) > 0)) {
    time = {kEmptyNumber, {}};
  }
  row_.times[slot] = time.value;
  return time.problem;
}

std::string_view RowParser::take_vector(std::string_view cell, std::size_t slot) {
  std::vector<float>& values = row_.vectors[slot];
  const std::string_view problem = splitters_.back().parse_vector(cell, values);
  if (!problem.empty()) return problem;
  // A marker such as NaN may stand for the whole vector.
  if (values.size() == 1 && std::isnan(values[0])) values.clear();
  const std::size_t length = layout_.schema.vectors[slot].length;
  if (values.empty() || values.size() == length) return {};
  return cause_ = fmt::format("has {}, not {}", count_of(values.size(), "number"), length);
}

std::string_view RowParser::take_label(Cursor& cursor, const Mapping& mapping) {
  const Label& label = layout_.schema.labels[mapping.slot];
  const std::string_view cell = unless_missing(cursor.text(mapping.column));
  const std::optional<float> value = label.parse(cell, cursor.decimal_mark(mapping.column));
  row_.labels[mapping.slot] = value.value_or(std::numeric_limits<float>::quiet_NaN());
  if (value) return {};
  // One of several labels may be missing, but a row without its only label is a mistake.
  const bool may_lack = layout_.label_may_be_empty || row_.labels.size() > 1;
  const bool is_missing = cell.empty() || io::looks_missing(cell);
  if (cursor.note().is_empty() || (may_lack && is_missing)) return {};
  if (is_missing) return "is a missing label; remove the rows that have none";
  // A row that is only scored may have a class that the training rows lacked.
  if (layout_.label_may_be_empty && label.kind == Label::Kind::multiclass) return {};
  return cause_ = label.complaint(cell, cursor.decimal_mark(mapping.column));
}

const RowParser::Mapping* RowParser::unify_tokens() {
  const Schema& schema = layout_.schema;
  if (!schema.missing_values.empty()) {
    for (std::string_view& token : row_.tokens) token = unless_missing(token);
  }
  if (schema.unifies_spellings) {
    for (std::string_view& token : row_.tokens) {
      const std::string_view whole = without_zero_decimals(token);
      if (whole.size() < token.size()) token = unless_missing(whole);
    }
  }
  for (const Mapping& mapping : booleans_) {
    row_.tokens[mapping.slot] = boolean_token(row_.tokens[mapping.slot]);
  }
  for (const Mapping& mapping : codes_) {
    std::string_view& code = row_.tokens[mapping.slot];
    const bool may_be_marker = schema.unifies_spellings && !code.empty() &&
                               std::isdigit(static_cast<unsigned char>(code.back())) == 0;
    if (may_be_marker && io::looks_missing(code)) code = {};
    if (!normalize_code(code)) return &mapping;
    code = unless_missing(code);
  }
  return nullptr;
}

std::string_view RowParser::take_other(Cursor& cursor, const Mapping& mapping) {
  const std::string_view cell = cursor.text(mapping.column);
  const std::string_view value = unless_missing(cell);
  if (mapping.kind == Kind::label) return take_label(cursor, mapping);
  if (mapping.kind == Kind::weight) {
    const io::Number number = cursor.number(mapping.column);
    row_.weight = static_cast<float>(number.value);
    return value.empty() || number.value < 0 ? "is no weight of 0 or more" : number.problem;
  }
  if (mapping.kind == Kind::bag) return take_bag(value, mapping.slot);
  if (mapping.kind == Kind::time) return take_time(value, mapping.slot);
  if (mapping.kind == Kind::vector) return take_vector(value, mapping.slot);
  if (mapping.kind == Kind::id) row_.id = cell;
  return mapping.kind == Kind::empty && !value.empty() ? "stands beyond the last column" : "";
}

RowParser::Outcome RowParser::parse(Cursor& cursor, bool allows_truncation) {
  const RowNote& note = cursor.note();
  if (is_blank(note)) return Outcome::blank;
  if (!cursor.decode()) return reject(std::string(note.problem));
  const std::size_t expected = layout_.columns.size();
  const std::size_t width = note.is_empty() ? expected : cursor.width();
  const bool is_truncated = width < expected && note.is_cut && !allows_truncation;
  if (width > expected || width < layout_.fewest_cells || is_truncated) {
    return reject(fmt::format("the row has {}, not {}{}", count_of(width, "column"), expected,
                              is_truncated ? ", and no line end: the file is truncated" : ""));
  }
  row_.surplus_values = 0;
  for (const Mapping& mapping : others_) {
    const std::string_view problem =
        mapping.kind == Kind::number ? take_number(cursor, mapping) : take_other(cursor, mapping);
    if (!problem.empty()) return reject_cell(cursor, mapping.column, problem);
  }
  for (const Mapping& mapping : tokens_) row_.tokens[mapping.slot] = cursor.text(mapping.column);
  if (const Mapping* const code = unify_tokens()) {
    return reject_cell(cursor, code->column,
                       "is no code in plain digits, which the schema expects");
  }
  for (std::size_t i = 0; i < row_.carried.size(); ++i) {
    row_.carried[i] = cursor.text(layout_.carried_columns[i]);
  }
  const bool is_verbatim = layout_.is_standard && note.is_standard && width == expected;
  row_.standard_text = is_verbatim ? note.bytes : std::string_view();
  return width < expected ? Outcome::short_row : Outcome::row;
}

std::string RowParser::describe_surplus() const {
  for (std::size_t i = 0; i < row_.bags.size(); ++i) {
    const Bag& bag = layout_.schema.bags[i];
    if (bag.is_history() || row_.bags[i].size() <= bag.max_values) continue;
    return fmt::format("column {} has {}, and room for {}", shown(bag.name),
                       count_of(row_.bags[i].size(), "value"), bag.max_values);
  }
  return {};
}

RowParser::Outcome RowParser::reject(std::string problem) {
  problem_ = std::move(problem);
  return Outcome::bad;
}

RowParser::Outcome RowParser::reject_cell(Cursor& cursor, std::size_t position,
                                          std::string_view cause) {
  const std::string_view cell = cursor.text(position);
  const Column& column = layout_.columns[position];
  std::string text = fmt::format("column {}", position + 1);
  if (!column.name.empty()) text += fmt::format(" ({})", shown(column.name));
  text += fmt::format(": {} {}", quote(cell), cause);
  if (column.kind == Kind::number && is_word(cell)) {
    text += "; list it in --missing-values if it means a gap";
  }
  return reject(std::move(text));
}

}  // namespace rondo::table
