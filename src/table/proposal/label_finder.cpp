#include "table/proposal/label_finder.hpp"

#include <algorithm>
#include <array>
#include <map>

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
  Classes(const std::vector<std::string>& cells, io::DecimalMark mark) : rows_(cells.size()) {
    std::map<std::string, Class> by_value;
    for (const std::string& cell : cells) {
      if (cell.empty()) continue;
      binary_rows_ += LabelValues().parse(cell, mark) ? 1 : 0;
      const std::string value = LabelValues::normalized(cell, mark);
      ++by_value.try_emplace(value, Class{value, cell}).first->second.rows;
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
  const std::string& name = sample.names[column];
  return name.empty() ? fmt::to_string(column + 1) : quote(name);
}

FoundLabel take_label(const Sample& sample, const std::string& wanted, const std::string& file) {
  std::vector<std::string> names = sample.names;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty()) names[i] = positional_name(i);
  }
  const auto column = find_column(wanted, names);
  if (!column) throw bad_input("{}: has no column {} to take for the label", file, quote(wanted));
  const Classes classes(sample.cells[*column], sample.decimal_mark);
  if (!classes.are_binary() && (classes.size() == 0 || classes.size() > kMaxListedValues)) {
    throw bad_input("{}: column {} has {}, so it is no label", file,
                    describe_column(sample, *column), count_of(classes.size(), "different value"));
  }
  return classes.label(*column, "by --label-column");
}

}  // namespace

FoundLabel find_label(const Sample& sample, const std::string& wanted, const std::string& file) {
  if (!wanted.empty()) return take_label(sample, wanted, file);
  std::vector<std::size_t> named;
  std::vector<std::size_t> two_valued;
  std::vector<std::size_t> outer;
  const bool has_names = !std::ranges::all_of(sample.names, &std::string::empty);
  for (std::size_t i = 0; i < sample.cells.size(); ++i) {
    const Classes classes(sample.cells[i], sample.decimal_mark);
    const std::string& name = sample.names[i];
    const bool may_be_named = classes.size() > 0 && classes.size() <= kMaxListedValues;
    if (may_be_named && is_label_name(name)) named.push_back(i);
    if (!classes.are_two()) continue;
    if (is_among(name, kOutcomeNames)) named.push_back(i);
    two_valued.push_back(i);
    if (!has_names && (i == 0 || i + 1 == sample.cells.size())) outer.push_back(i);
  }
  const auto label = [&](std::size_t column, const std::string& reason) {
    return Classes(sample.cells[column], sample.decimal_mark).label(column, reason);
  };
  if (named.size() == 1) return label(named[0], "by its name");
  if (named.empty() && two_valued.size() == 1) {
    return label(two_valued[0], "no other column has two values");
  }
  if (outer.size() == 1) return label(outer[0], "it has two values and stands at an end");

  std::vector<std::string> candidates;
  for (const std::size_t column : named.empty() ? two_valued : named) {
    candidates.push_back(describe_column(sample, column));
  }
  throw bad_input(
      "{}: cannot tell which column is the label, since {}; name it with --label-column", file,
      candidates.empty() ? "none has just two values"
                         : fmt::format("{} could each be", fmt::join(candidates, ", ")));
}

}  // namespace rondo::table
