#include "table/proposal/label_finder.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <unordered_map>
#include <utility>

#include <fmt/ranges.h>

#include "core/error.hpp"
#include "core/text.hpp"
#include "table/cells/amounts.hpp"
#include "table/column_names.hpp"

namespace rondo::table {
namespace {

constexpr std::size_t kMaxListedValues = 20;

constexpr std::array<std::string_view, 6> kOutcomeNames{"isclick",   "isclicked",  "class",
                                                        "converted", "conversion", "outcome"};
constexpr std::array<std::string_view, 9> kPositiveWords{
    "yes", "y", "true", "t", "positive", "pos", "click", "clicked", "converted"};

/// Amounts that are more skewed than this get the objective tweedie. An exponential distribution
/// has a skewness of 2.
constexpr double kSkewnessOfAmounts = 3;

/// A column whose values are all below this is a quantity in a large unit, and no probability.
constexpr double kLeastFraction = 1e-4;

struct Number {
  double value;
  double rows;
};

double skewness(std::span<const Number> numbers) {
  const auto moment = [&](double about, double power) {
    double sum = 0;
    double rows = 0;
    for (const Number& one : numbers) {
      sum += one.rows * std::pow(one.value - about, power);
      rows += one.rows;
    }
    return sum / rows;
  };
  const double mean = moment(0, 1);
  return moment(mean, 3) / std::pow(moment(mean, 2), 1.5);
}

/// Returns words to follow a column's name if its ascending numbers would give a useless model, and
/// otherwise empty text.
std::string objection_to(std::span<const Number> numbers) {
  // In fewer values, a wide gap is no surprise.
  if (numbers.size() < 10) return {};
  const double least = numbers.front().value;
  const double most = numbers.back().value;
  if (most - least < 1e-5 * std::abs(most)) {
    return fmt::format(
        "varies by only {:g} around {:g}, but a label keeps just seven digits; subtract a constant",
        most - least, most);
  }
  const double others = numbers[numbers.size() - 2].value - numbers[1].value;
  if (most - least <= 100 * others) return {};
  return fmt::format(
      "has the value {:.7g}, which lies so far from all others that a model would fit little else; "
      "correct or remove its rows, or name an --objective to keep them",
      most - numbers[1].value > 50 * others ? most : least);
}

/// The distinct values of a column, compared as labels are, with the most frequent first.
class Classes {
 public:
  /// Empty cells and markers such as NA are no values.
  explicit Classes(io::Cells cells) : rows_(cells.size()) {
    std::unordered_map<std::string_view, std::size_t> counts;
    for (const std::string_view cell : cells) ++counts[cell];
    const bool has_words = std::ranges::any_of(counts, [](const auto& entry) {
      const std::string_view cell = entry.first;
      return !cell.empty() && is_word(cell) && !io::looks_missing(cell) &&
             !LabelValues().parse(cell);
    });
    std::map<std::string, Class> by_value;
    for (const std::string_view cell : cells) {
      const std::size_t rows = std::exchange(counts[cell], 0);
      if (rows == 0) continue;
      // Among words, "none" is likelier to be a class than Python's marker.
      const bool is_marker = io::looks_missing(cell) && !(has_words && to_lower(cell) == "none");
      if (cell.empty() || is_marker) {
        rows_ -= rows;
        continue;
      }
      binary_rows_ += LabelValues().parse(cell) ? rows : 0;
      const std::string value = LabelValues::normalized(cell);
      by_value.try_emplace(value, Class{value, std::string(cell)}).first->second.rows += rows;
    }
    for (const auto& entry : by_value) classes_.push_back(entry.second);
    std::ranges::stable_sort(classes_, std::greater(), &Class::rows);
  }

  /// Whether the column has two values, apart from a few malformed rows.
  bool are_two() const {
    return classes_.size() >= 2 && are_nearly_all(classes_[0].rows + classes_[1].rows) &&
           (classes_.size() == 2 || classes_[1].rows > 2 * classes_[2].rows);
  }
  /// Whether the values are 0 and 1. A small sample may hold only one of them.
  bool are_binary() const {
    const auto is_binary = [](const Class& one) { return LabelValues().parse(one.value); };
    if (are_two()) return is_binary(classes_[0]) && is_binary(classes_[1]);
    return rows_ > 0 && 10 * binary_rows_ >= 9 * rows_;
  }
  std::size_t size() const { return classes_.size(); }

  /// Returns the kind that the values clearly have, if there is one.
  std::optional<Label::Kind> kind() const {
    using enum Label::Kind;
    if (are_two()) return binary;
    const std::vector<Number> numbers = all_numbers();
    // A few other numbers among zeros and ones are as likely counts or fractions as mistakes.
    if (are_binary() && (numbers.empty() || are_nearly_all(binary_rows_))) return binary;
    if (numbers.empty()) return size() > 2 ? multiclass : binary;
    const auto is_whole = [](const Number& one) { return one.value == std::floor(one.value); };
    const double least = numbers.front().value;
    const double most = numbers.back().value;
    if (std::ranges::all_of(numbers, is_whole)) {
      // Ratings, counts and numbered classes look alike.
      const bool count_up =
          (least == 0 || least == 1) && most - least + 1 == static_cast<double>(numbers.size());
      if (size() == 1) return binary;
      if (size() <= kMaxListedValues || (count_up && size() <= kMaxClasses)) return std::nullopt;
    }
    if (least >= 0 && most <= 1 && most >= kLeastFraction) return soft;
    return least >= 0 && skewness(numbers) > kSkewnessOfAmounts ? tweedie : regression;
  }

  /// Returns the values in ascending order if nearly all are numbers, and otherwise none.
  std::vector<Number> all_numbers() const {
    const Label quantity{.kind = Label::Kind::regression};
    std::vector<Number> numbers;
    std::size_t rows = 0;
    std::size_t words = 0;
    for (const Class& one : classes_) {
      const std::optional<float> value = quantity.parse(one.spelling);
      if (value) numbers.push_back({*value, static_cast<double>(one.rows)});
      (value ? rows : words) += one.rows;
    }
    if (50 * words > rows) return {};
    std::ranges::sort(numbers, {}, &Number::value);
    return numbers;
  }

  /// Returns the commonest value that is no number, with the reason, to follow a message.
  std::string describe_non_number() const {
    const Label quantity{.kind = Label::Kind::regression};
    for (const Class& one : classes_) {
      if (!quantity.parse(one.spelling))
        return fmt::format(", but {} {}", quote(one.spelling), quantity.complaint(one.spelling));
    }
    return {};
  }

  /// Whether there are many values, and most are more like numbers than like names.
  bool look_measured() const {
    const auto is_name = [](const Class& one) {
      return is_word(one.value) || std::isalpha(static_cast<unsigned char>(one.value.front())) != 0;
    };
    const auto named = static_cast<std::size_t>(std::ranges::count_if(classes_, is_name));
    return size() > kMaxListedValues && 2 * named < size();
  }

  /// Returns the classes in the order of their numbers, or else of their names.
  ClassNames names() const {
    std::vector<Class> sorted = classes_;
    std::ranges::sort(sorted, {}, [](const Class& one) {
      const io::Number number = io::parse_number(one.value);
      return std::pair(number.problem.empty() ? number.value : HUGE_VAL, one.value);
    });
    ClassNames names;
    for (const Class& one : sorted) names.add(one.spelling);
    return names;
  }

  FoundLabel binary_label(std::size_t column, const std::string& reason) const {
    if (are_binary()) return {column, {}, reason};
    if (!are_two()) {
      LabelValues values;
      for (const Class& one : classes_) values.negative.push_back(one.spelling);
      return {
          column, {.values = values}, reason + "; move the values that mean a click to positive"};
    }
    const Class& usual = classes_[0];
    const Class& rare = classes_[1];
    const bool is_usual_positive = is_positive_of(usual.value, rare.value);
    const bool is_by_meaning = is_usual_positive || is_positive_of(rare.value, usual.value);
    const std::string& positive = (is_usual_positive ? usual : rare).spelling;
    return {column,
            {.values = {{positive}, {(is_usual_positive ? rare : usual).spelling}}},
            fmt::format("{}; {} is positive{}", reason, quote(positive),
                        is_by_meaning ? "" : ", as the rarer")};
  }

 private:
  struct Class {
    std::string value;
    std::string spelling;  // As the first such cell spells it.
    std::size_t rows = 0;
  };

  static bool is_positive_of(const std::string& a, const std::string& b) {
    return (a == "1" && b == "-1") || is_among(a, kPositiveWords);
  }
  bool are_nearly_all(std::size_t rows) const {
    return rows_ - rows <= std::max<std::size_t>(rows_ / 200, rows_ >= 20 ? 1 : 0);
  }

  std::size_t rows_;
  std::size_t binary_rows_ = 0;
  std::vector<Class> classes_;
};

std::string describe_column(const Sample& sample, std::size_t column) {
  const std::string& name = sample.names()[column];
  return name.empty() ? fmt::to_string(column + 1) : quote(name);
}

/// Works out the kind of a label. `objective` is the user's choice, or empty.
FoundLabel take_label(const Sample& sample, std::size_t column, const std::string& reason,
                      const std::string& objective, const LabelCells& elsewhere) {
  using enum Label::Kind;
  std::vector<std::string_view> cells = sample.cells(column);
  if (const auto more = elsewhere.find(describe_column(sample, column)); more != elsewhere.end()) {
    for (const auto& [cell, count] : more->second) cells.insert(cells.end(), count, cell);
  }
  const Classes classes(cells);
  const auto error = [&](std::string_view verdict) {
    return bad_input("{}: column {} has {}, {}", sample.origin(), describe_column(sample, column),
                     count_of(classes.size(), "different value"), verdict);
  };
  std::optional<Label::Kind> kind = classes.kind();
  if (classes.size() == 0) throw error("so it is no label");
  if (Label::kinds().contains(objective) && !(objective == "binary" && kind == soft))
    kind = Label::kinds().at(objective);
  if (!kind) {
    throw error(
        "which may be quantities or classes; say which with --objective regression or --objective "
        "multiclass");
  }
  if (kind == binary) {
    if (classes.are_binary() || classes.size() <= kMaxListedValues)
      return classes.binary_label(column, reason);
    throw error("so it is no binary label");
  }
  if (kind != multiclass) {
    const std::vector<Number> numbers = classes.all_numbers();
    if (numbers.empty()) throw error("which must be numbers" + classes.describe_non_number());
    if (const std::string cause = objection_to(numbers); objective.empty() && !cause.empty())
      throw bad_input("{}: column {} {}", sample.origin(), describe_column(sample, column), cause);
    return {column, {.kind = *kind}, reason};
  }
  if (objective.empty() && classes.look_measured()) {
    throw error(fmt::format(
        "which look like a quantity{}; if they are classes, pass --objective multiclass",
        classes.describe_non_number()));
  }
  const bool names_rows = classes.size() > kMaxListedValues && 2 * classes.size() > sample.rows();
  if (classes.size() < 2 || classes.size() > kMaxClasses || (names_rows && objective.empty()))
    throw error(fmt::format(
        "so it is no label: that holds numbers, or from 2 to {} classes that recur", kMaxClasses));
  return {column, {.kind = multiclass, .classes = classes.names()}, reason};
}

/// Returns the columns that the user has named.
std::vector<std::size_t> named_columns(const Sample& sample, std::span<const std::string> wanted) {
  std::vector<std::string> names = sample.names();
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty()) names[i] = positional_name(i);
  }
  // The flag's list is split at commas, which one column's name may also have.
  for (const char* comma : {",", ", "}) {
    const auto whole = std::ranges::find(names, fmt::to_string(fmt::join(wanted, comma)));
    if (wanted.size() > 1 && whole != names.end())
      return {static_cast<std::size_t>(whole - names.begin())};
  }
  std::vector<std::size_t> columns;
  for (const std::string& name : wanted) {
    const auto column = find_column(name, names);
    if (!column)
      throw bad_input("{}: has no column {} to take for the label", sample.origin(), quote(name));
    if (std::ranges::count(columns, *column) > 0)
      throw bad_input("--label-column names column {} twice", quote(name));
    columns.push_back(*column);
  }
  return columns;
}

/// Returns the column of the one label, and why it is taken for that.
std::pair<std::size_t, std::string> guess_column(const Sample& sample) {
  const std::vector<std::string>& names = sample.names();
  const bool has_names = !std::ranges::all_of(names, &std::string::empty);
  std::vector<std::size_t> found;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const bool is_at_end = !has_names && (i == 0 || i + 1 == names.size());
    const bool has_label_name = is_label_name(names[i]);
    if (!is_at_end && !has_label_name && !is_among(names[i], kOutcomeNames)) continue;
    const Classes classes(sample.cells(i));
    const bool are_few = classes.size() > 0 && classes.size() <= kMaxListedValues;
    if (has_label_name ? are_few : classes.are_two()) found.push_back(i);
  }
  if (found.size() == 1)
    return {found[0], has_names ? "by its name" : "it has two values and stands at an end"};

  std::vector<std::string> candidates;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const bool may_be =
        found.empty() ? Classes(sample.cells(i)).are_two() : std::ranges::count(found, i) > 0;
    if (may_be) candidates.push_back(describe_column(sample, i));
  }
  std::string cause = "none has just two values";
  if (candidates.size() == 1) {
    cause = fmt::format("column {} has two values, but so may a feature", candidates[0]);
  } else if (!candidates.empty()) {
    const std::size_t listed = std::min(candidates.size(), kMaxListedValues);
    cause = fmt::format("{}{} could each be", fmt::join(std::span(candidates).first(listed), ", "),
                        listed < candidates.size() ? " and others" : "");
  }
  throw bad_input(
      "{}: cannot tell which column is the label, since {}; name it with --label-column",
      sample.origin(), cause);
}

}  // namespace

std::vector<FoundLabel> find_labels(const Sample& sample, std::span<const std::string> wanted,
                                    std::span<const std::string> objectives,
                                    const LabelCells& elsewhere) {
  std::string reason = "by --label-column";
  std::vector<std::size_t> columns = named_columns(sample, wanted);
  if (columns.empty()) std::tie(columns.emplace_back(), reason) = guess_column(sample);
  if (objectives.size() > 1 && objectives.size() != columns.size()) {
    throw bad_input("--objective names {} for {}", count_of(objectives.size(), "objective"),
                    count_of(columns.size(), "label"));
  }
  std::vector<FoundLabel> labels;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const std::string objective = objectives.empty() ? "" : objectives[i % objectives.size()];
    labels.push_back(take_label(sample, columns[i], reason, objective, elsewhere));
  }
  return labels;
}

LabelCells count_label_cells(const Sample& sample, std::span<const std::string> wanted) {
  std::vector<std::size_t> columns = named_columns(sample, wanted);
  if (columns.empty()) columns.push_back(guess_column(sample).first);
  LabelCells labels;
  for (const std::size_t column : columns) {
    std::map<std::string, std::size_t> counts;
    for (const std::string_view cell : sample.cells(column)) ++counts[std::string(cell)];
    if (counts.size() <= kMaxClasses) labels[describe_column(sample, column)] = std::move(counts);
  }
  return labels;
}

}  // namespace rondo::table
