#include "table/proposal/label_rates.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>

namespace rondo::table {

std::vector<std::size_t> class_sizes(RowClasses classes) {
  std::vector<std::size_t> sizes;
  for (const std::int32_t one : classes) {
    if (one == kNoClass) continue;
    if (one >= std::ssize(sizes)) sizes.resize(one + 1);
    ++sizes[one];
  }
  return sizes;
}

std::vector<Rate> rates_by_value(const ColumnValues& column, RowClasses classes) {
  const std::vector<std::size_t> sizes = class_sizes(classes);
  std::vector<std::size_t> largest_first(sizes.size());
  std::iota(largest_first.begin(), largest_first.end(), 0);
  std::ranges::stable_sort(largest_first, std::greater(), [&](std::size_t i) { return sizes[i]; });
  std::vector<double> sides(sizes.size());
  std::array<std::size_t, 2> side_rows{};
  for (const std::size_t one : largest_first) {
    const std::size_t smaller = side_rows[1] < side_rows[0] ? 1 : 0;
    side_rows[smaller] += sizes[one];
    sides[one] = static_cast<double>(smaller);
  }

  std::vector<Rate> rates(column.values.size());
  for (std::size_t row = 0; row < classes.size(); ++row) {
    if (classes[row] == kNoClass || column.rows[row] == ColumnValues::kEmpty) continue;
    rates[column.rows[row]] += {1, sides[classes[row]]};
  }
  return rates;
}

Rate total_of(std::span<const Rate> rates) {
  Rate total;
  for (const Rate& rate : rates) total += rate;
  return total;
}

std::vector<Rate> merge_neighbours(std::span<const Rate> rates, std::size_t count) {
  const double size = total_of(rates).rows / static_cast<double>(count);
  std::vector<Rate> groups(count);
  double before = 0;
  for (const Rate& rate : rates) {
    if (rate.rows == 0) continue;
    groups[static_cast<std::size_t>((before + rate.rows / 2) / size)] += rate;
    before += rate.rows;
  }
  std::erase_if(groups, [](const Rate& group) { return group.rows == 0; });
  return groups;
}

double surprise(const Rate& group, double expected) {
  const auto term = [&](double rows, double share) {
    return rows == 0 ? 0 : rows * std::log(rows / (group.rows * share));
  };
  return term(group.hits, expected) + term(group.rows - group.hits, 1 - expected);
}

bool differ_from(std::span<const Rate> groups, double expected) {
  const double variance = expected * (1 - expected);
  if (groups.empty() || !(variance > 0)) return false;
  // This is Pearson's test, with the exact variance of each term, since groups may be small.
  double excess = 0;
  double excess_variance = 0;
  for (const Rate& group : groups) {
    if (surprise(group, expected) > 8 + std::log(static_cast<double>(groups.size()))) return true;
    excess += std::pow(group.hits - expected * group.rows, 2) / (group.rows * variance) - 1;
    excess_variance += 2 + (1 - 6 * variance) / (group.rows * variance);
  }
  return excess > 5 * std::sqrt(excess_variance);
}

}  // namespace rondo::table
