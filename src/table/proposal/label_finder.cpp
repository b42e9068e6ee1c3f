#include "table/proposal/label_finder.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <unordered_map>
#include <utility>

#include <fmt/ranges.h>

#include "core/error.hpp"
#include "core/text.hpp"
#include "table/column_names.hpp"

namespace rondo::table {
namespace {

constexpr std::size_t kMaxListedValues = 20;

constexpr std::array<std::string_view, 6> kOutcomeNames{"isclick",   "isclicked",  "class",
                                                        "converted", "conversion", "outcome"};
constexpr std::array<std::string_view, 9> kPositiveWords{
    "yes", "y", "true", "t", "positive", "pos", "click", "clicked", "converted"};

/// The distinct values of a column, compared as labels are, with the most frequent first.
class Classes {
 public:
  explicit Classes(io::Cells cells) : rows_(cells.size()) {
    std::unordered_map<std::string_view, std::size_t> counts;
    for (const std::string_view cell : cells) ++counts[cell];
    std::map<std::string, Class> by_value;
    for (const std::string_view cell : cells) {
      const std::size_t rows = std::exchange(counts[cell], 0);
      if (cell.empty() || rows == 0) continue;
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
    return 10 * binary_rows_ >= 9 * rows_;
  }
  std::size_t size() const { return classes_.size(); }

  FoundLabel label(std::size_t column, const std::string& reason) const {
    if (are_binary()) return {column, {}, reason};
    if (!are_two()) {
      LabelValues values;
      for (const Class& one : classes_) values.negative.push_back(one.spelling);
      return {column, values, reason + "; move the values that mean a click to positive"};
    }
    const Class& usual = classes_[0];
    const Class& rare = classes_[1];
    const bool is_usual_positive = is_positive_of(usual.value, rare.value);
    const bool is_by_meaning = is_usual_positive || is_positive_of(rare.value, usual.value);
    const std::string& positive = (is_usual_positive ? usual : rare).spelling;
    return {column,
            {{positive}, {(is_usual_positive ? rare : usual).spelling}},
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

FoundLabel take_label(const Sample& sample, const std::string& wanted) {
  const std::string& file = sample.origin();
  std::vector<std::string> names = sample.names();
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty()) names[i] = positional_name(i);
  }
  const auto column = find_column(wanted, names);
  if (!column) throw bad_input("{}: has no column {} to take for the label", file, quote(wanted));
  const Classes classes(sample.cells(*column));
  if (!classes.are_binary() && (classes.size() == 0 || classes.size() > kMaxListedValues)) {
    throw bad_input("{}: column {} has {}, so it is no label", file,
                    describe_column(sample, *column), count_of(classes.size(), "different value"));
  }
  return classes.label(*column, "by --label-column");
}

}  // namespace

FoundLabel find_label(const Sample& sample, const std::string& wanted) {
  if (!wanted.empty()) return take_label(sample, wanted);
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
  if (found.size() == 1) {
    return Classes(sample.cells(found[0]))
        .label(found[0], has_names ? "by its name" : "it has two values and stands at an end");
  }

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

}  // namespace rondo::table
