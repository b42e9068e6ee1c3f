// Significance tests of whether groups of rows differ in their labels. With more than two classes,
// these are put on two sides of about equal size.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "table/proposal/column_values.hpp"

namespace rondo::table {

/// How many labelled rows a group has, and how many of them are on one side, such as the clicks.
struct Rate {
  double rows = 0;
  double hits = 0;

  double share() const { return hits / rows; }
  Rate& operator+=(const Rate& other) {
    rows += other.rows;
    hits += other.hits;
    return *this;
  }
};

/// Returns the number of rows in each class.
std::vector<std::size_t> class_sizes(RowClasses classes);
/// Returns the rate of each of the column's values.
std::vector<Rate> rates_by_value(const ColumnValues& column, RowClasses classes);
Rate total_of(std::span<const Rate> rates);
/// Merges neighbouring values into up to `count` groups with about equal numbers of rows.
std::vector<Rate> merge_neighbours(std::span<const Rate> rates, std::size_t count);

/// Returns -ln of Chernoff's bound on the chance that a group's share is so far from `expected`.
double surprise(const Rate& group, double expected);
/// Whether the groups' shares differ from `expected` far beyond chance, be it many a little or one
/// greatly.
bool differ_from(std::span<const Rate> groups, double expected);

}  // namespace rondo::table
