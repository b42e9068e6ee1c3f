#include "table/proposal/leaks.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>

#include "table/cells/tokens.hpp"
#include "table/proposal/label_rates.hpp"

namespace rondo::table {
namespace {

/// Chance gives a pattern with this `surprise` less than once in a hundred million columns.
constexpr double kLeakSurprise = 20;

/// The labelled rows that have one value and one class.
struct JointCount {
  std::uint32_t value;
  std::int32_t label;
  std::size_t rows;
};

class LeakTests {
 public:
  LeakTests(const ColumnValues& column, RowClasses classes)
      : column_(column),
        sizes_(class_sizes(classes)),
        rows_(static_cast<double>(std::reduce(sizes_.begin(), sizes_.end()))) {
    std::vector<std::pair<std::uint32_t, std::int32_t>> pairs;
    for (std::size_t row = 0; row < classes.size(); ++row) {
      if (classes[row] != kNoClass) pairs.emplace_back(column.rows[row], classes[row]);
    }
    std::ranges::sort(pairs);
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      if (i == 0 || pairs[i] != pairs[i - 1])
        counts_.push_back({pairs[i].first, pairs[i].second, 0});
      ++counts_.back().rows;
    }
  }

  std::size_t classes() const { return sizes_.size() - std::ranges::count(sizes_, 0); }

  /// Whether the rows whose values pass the test are nearly all of one class. Unless that class has
  /// less than the share `rare_below` of all rows, they must also be `least_cover` of it, since
  /// many an honest feature rules out a click in a few rows.
  bool marks_one_class(const std::function<bool(std::uint32_t)>& test, double least_cover,
                       double rare_below = 0.5) const {
    std::vector<double> marked(sizes_.size());
    for (const JointCount& count : counts_) {
      if (test(count.value)) marked[count.label] += static_cast<double>(count.rows);
    }
    const auto top = std::ranges::max_element(marked);
    const Rate rate{std::reduce(marked.begin(), marked.end()), *top};
    const auto size = static_cast<double>(sizes_[top - marked.begin()]);
    const double prior = size / rows_;
    if (prior < rare_below) least_cover = 0;
    // Among many classes, an honest feature such as a word often occurs in just one.
    if (classes() > 2) least_cover = 0.8;
    return rate.hits >= std::max(10.0, least_cover * size) &&
           1 - rate.share() <= 0.02 * (1 - prior) && surprise(rate, prior) > kLeakSurprise;
  }

  /// Whether nearly every row's label follows from the other rows with its value, or else from
  /// those with the next smaller number.
  bool predicts_labels() const {
    const auto usual = static_cast<std::int32_t>(std::ranges::max_element(sizes_) - sizes_.begin());
    const double errors_without = rows_ - static_cast<double>(sizes_[usual]);
    std::size_t errors = 0;
    std::int32_t previous = usual;
    for (auto first = counts_.begin(); first != counts_.end();) {
      const auto last = std::find_if(first, counts_.end(), [&](const JointCount& count) {
        return count.value != first->value;
      });
      const JointCount& top = *std::ranges::max_element(first, last, {}, &JointCount::rows);
      const bool is_number =
          top.value != ColumnValues::kEmpty && !std::isnan(column_.values[top.value].number);
      const std::int32_t fallback = is_number ? previous : usual;
      const std::int32_t predicted = top.rows > 1 ? top.label : fallback;
      for (; first != last; ++first) errors += first->label == predicted ? 0 : first->rows;
      previous = top.label;
    }
    // A threshold costs one error, at the first row beyond it.
    return errors_without >= kEnoughRows &&
           static_cast<double>(errors) <= 1 + 0.025 * errors_without;
  }

  /// Returns the most frequent value among the rows that are not of this class.
  std::uint32_t usual_value_outside(std::int32_t label) const {
    std::map<std::uint32_t, std::size_t> rows{{ColumnValues::kEmpty, 0}};
    for (const JointCount& count : counts_) {
      if (count.label != label) rows[count.value] += count.rows;
    }
    const auto rows_of = [](const auto& entry) { return entry.second; };
    return std::ranges::max_element(rows, {}, rows_of)->first;
  }

 private:
  const ColumnValues& column_;
  std::vector<std::size_t> sizes_;
  double rows_;
  std::vector<JointCount> counts_;  // They are sorted by value.
};

}  // namespace

std::string find_leak(const ColumnValues& column, RowClasses classes) {
  const LeakTests tests(column, classes);
  if (tests.classes() < 2) return {};
  const auto is_filled = [&](std::uint32_t value) {
    return value != ColumnValues::kEmpty && column.values[value].text != "[]" &&
           column.values[value].text != "{}";
  };
  const auto is_set = [&](std::uint32_t value) {
    return is_filled(value) && parse_boolean(column.values[value].text) != false;
  };
  if (tests.marks_one_class(is_filled, 0.1))
    return "it is filled in for only one value of the label";
  if (tests.marks_one_class(is_set, 0.1)) return "it is non-zero for only one value of the label";
  if (tests.predicts_labels()) return "it alone tells the label of nearly every row";
  // One of a few categories may honestly rule out a class, and the slightly smaller of two classes
  // is no rare event.
  const double rare_below = column.values.size() < kEnoughRows ? 0.4 : 0.5;
  // What stands for "nothing happened" may be any value, such as -1 or "pending".
  for (std::int32_t label = 0; label < 2 && tests.classes() == 2; ++label) {
    const std::uint32_t usual = tests.usual_value_outside(label);
    if (tests.marks_one_class([&](std::uint32_t value) { return value != usual; }, 0.5,
                              rare_below)) {
      return "it varies for only one value of the label";
    }
  }
  return {};
}

}  // namespace rondo::table
