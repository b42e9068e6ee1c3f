#include "gnn/graph/import/label_reader.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <fmt/ranges.h>

#include "core/text.hpp"
#include "table/cells/amounts.hpp"

namespace rondo::gnn {
namespace {

using ClassNames = std::set<std::string_view>;

bool may_mean_no_label(const std::string& name, const ClassNames& all) {
  static const ClassNames words{"unknown",    "unk",     "unlabeled",
                                "unlabelled", "missing", "undefined"};
  // -1 means no label, unless the classes are exactly -1 and 1, or include -2.
  if (name == "-1") return all != ClassNames{"-1", "1"} && !all.contains("-2");
  if (name == "-") return !all.contains("+");
  return io::looks_missing(name) || words.contains(to_lower(name));
}

/// Returns a separator that splits the name into parts of which one is another class.
std::optional<std::string_view> find_list_separator(std::string_view name, const ClassNames& all) {
  for (const std::string_view separator : {"|", ";", ","}) {
    if (name.find(separator) == std::string_view::npos) continue;
    const auto is_class = [&](std::string_view part) { return all.contains(io::trim(part)); };
    if (std::ranges::any_of(split_at(name, separator), is_class)) return separator;
  }
  return std::nullopt;
}

/// Returns the value of a number, or of true or false.
std::optional<double> flag_value(std::string_view text) {
  if (io::is_number(text)) return io::parse_number(text).value;
  return truth_value(text);
}

}  // namespace

LabelReader::LabelReader(Table& table, std::vector<std::size_t> columns, const NodeColumns& wanted,
                         Dialect dialect, LabelKind kind)
    : table_(table),
      columns_(std::move(columns)),
      wanted_(wanted),
      dialect_(dialect),
      kind_(kind),
      labels_(
          [this] {
            return columns_.size() == 1 ? table_.place() + ": " + table_.describe(columns_[0])
                                        : table_.place();
          },
          kind) {}

bool LabelReader::is_missing(std::string_view cell) const {
  // Only programs write these, and only for a null: pandas, Hive and spreadsheets.
  const std::string word = to_lower(cell);
  return word.empty() || word == "nan" || word == "<na>" || word == "\\n" || word == "#n/a" ||
         std::ranges::count(wanted_.missing_values, word, to_lower) > 0;
}

std::string LabelReader::plain_cell(std::size_t column) {
  // pandas writes class 3 as 3.0 if any label is missing.
  const std::string_view text = table_.row().text(column);
  if (text.find_first_of(".,") == std::string_view::npos || is_missing(text))
    return std::string(text);
  const io::Number number = table_.row().number(column);
  const bool is_whole = number.problem.empty() && number.value == std::floor(number.value);
  return is_whole ? fmt::format("{:.0f}", number.value + 0.0) : std::string(text);
}

io::Number LabelReader::number_in(std::size_t column) {
  table::Cursor& row = table_.row();
  const io::Number number = row.number(column);
  if (number.problem.empty()) return number;
  return table::parse_amount(row.text(column), row.decimal_mark(column)).value_or(number);
}

bool LabelReader::read() {
  if (columns_.size() != 1) return read_flags();
  const std::string cell = plain_cell(columns_[0]);
  if (is_missing(cell)) return labels_.add_none();
  if (const std::string_view problem = lists_.split(cell, ','); !problem.empty())
    throw table_.error("{}: {} {}", table_.describe(columns_[0]), quote(cell), problem);
  const std::string& separator = wanted_.label_separator;
  if (!separator.empty()) {
    const bool has_own_separator = separator != "," && cell.find(separator) != std::string::npos;
    if (lists_.was_bracketed() && !has_own_separator) return labels_.add_names(lists_.items());
    io::split_list(cell, separator, /*allows_brackets=*/true, names_);
    return labels_.add_names(names_);
  }
  const bool is_dgl_list =
      dialect_ == Dialect::dgl && (io::is_number(cell) || cell.find(',') != std::string::npos);
  if (lists_.was_bracketed() || is_dgl_list) return read_list(cell);
  return labels_.add_cell(cell, number_in(columns_[0]));
}

bool LabelReader::read_flags() {
  values_.clear();
  const auto lacks_value = [&](std::size_t column) { return is_missing(plain_cell(column)); };
  if (std::ranges::all_of(columns_, lacks_value)) return labels_.add_none();
  for (const std::size_t column : columns_) {
    const std::string cell = plain_cell(column);
    const std::optional<double> value = flag_value(cell);
    if (!value) {
      throw table_.error("{}: of several labels, each must be 0 or 1, not {}",
                         table_.describe(column), quote(cell));
    }
    values_.push_back(*value);
  }
  return labels_.add_numbers(values_);
}

/// Reads the items that `lists_` has found in the cell. Numbers are a flag for each class, or one
/// class number, and anything else is the names of the node's classes.
bool LabelReader::read_list(std::string_view cell) {
  const bool has_quotes = cell.find_first_of("'\"") != std::string_view::npos;
  values_.clear();
  for (const std::string_view item : lists_.items()) {
    const std::optional<double> value = flag_value(item);
    if (!value || has_quotes) return labels_.add_names(lists_.items());
    values_.push_back(*value);
  }
  try {
    return labels_.add_numbers(values_);
  } catch (const Error& error) {
    if (!lists_.was_bracketed()) throw;
    throw bad_input("{}; if a list holds the numbers of classes, pass --label-separator ,",
                    error.what());
  }
}

void LabelReader::check_missing_marks(const std::vector<std::string>& classes) const {
  const ClassNames all(classes.begin(), classes.end());
  std::vector<std::string> marks;
  std::ranges::copy_if(classes, std::back_inserter(marks),
                       [&](const std::string& name) { return may_mean_no_label(name, all); });
  if (marks.empty()) return;
  throw bad_input(
      "{}: the label {} may be a class, or may mean that a node has none; pass "
      "--missing-values='{}' if it means none, or --missing-values nan to keep it as a class",
      labels_.place_of(marks[0]), quote(marks[0]), fmt::join(marks, ","));
}

void LabelReader::check_lists(const std::vector<std::string>& classes) const {
  const ClassNames all(classes.begin(), classes.end());
  for (const std::string& name : classes) {
    const auto separator = find_list_separator(name, all);
    if (!separator) continue;
    throw bad_input(
        "{}: the label {} may be one class or a list of several; pass --label-separator '{}' to "
        "split it, or a separator that no label has to keep it whole",
        labels_.place_of(name), quote(name), *separator);
  }
}

void LabelReader::check_spellings(const std::vector<std::string>& classes) const {
  const std::size_t column = columns_[0];
  const std::string flag = fmt::format(
      "--keep-columns {}", table_.has_names() ? table_.key(column) : std::to_string(column + 1));
  std::map<std::string, std::string> spellings;
  for (const std::string& name : classes) {
    const io::Number number = io::parse_any_number(replace_all(name, ",", "."));
    if (number.problem.empty() && number.value != std::floor(number.value) &&
        kind_ == LabelKind::automatic) {
      throw bad_input(
          "{}: the label {} is a fraction, which may be a class or a quantity; pass --objective "
          "multiclass or --objective regression",
          labels_.place_of(name), quote(name));
    }
    const auto [other, is_new] = spellings.emplace(to_lower(name), name);
    if (is_new) continue;
    throw bad_input(
        "{}: the label {} differs from {} only in letter case; spell them alike if they are one "
        "class, or pass {} if they are two",
        labels_.place_of(name), quote(name), quote(other->second), flag);
  }
}

void LabelReader::finish(NodeDraft& nodes) && {
  std::vector<std::string> flag_names;
  for (const std::size_t column : columns_) {
    if (table_.has_names()) flag_names.push_back(table_.info().column_names[column]);
  }
  const std::string origin =
      columns_.size() == 1 ? table_.name() + ": " + table_.describe(columns_[0]) : table_.name();
  labels_.finish(nodes, origin, std::move(flag_names));
  if (columns_.size() != 1 || nodes.type.quantity) return;

  const std::vector<std::string>& classes = nodes.type.classes;
  const auto is_label = [&](const std::string& name) {
    return table_.find_given(name) == columns_[0];
  };
  if (wanted_.missing_values.empty()) check_missing_marks(classes);
  if (wanted_.label_separator.empty()) check_lists(classes);
  if (std::ranges::none_of(wanted_.kept, is_label)) check_spellings(classes);
}

}  // namespace rondo::gnn
