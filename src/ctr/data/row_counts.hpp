// What a scan counts in a click log. The counts of consecutive rows add up to those of the whole,
// so they do not depend on how the rows were divided among ranks and threads.
#pragma once

#include <cstdint>
#include <tuple>

#include "table/schema.hpp"

namespace rondo::ctr {

struct RowCounts {
  static auto fields(auto& self) {
    return std::tie(self.rows, self.clicks, self.short_rows, self.bad_rows, self.blank_lines,
                    self.surplus_values, self.hash_sum, self.digest, self.columns_digest,
                    self.has_clicks);
  }

  std::uint64_t rows = 0;
  std::uint64_t clicks = 0;  ///< The rows whose first label is above 0.
  std::uint64_t short_rows = 0;
  std::uint64_t bad_rows = 0;
  std::uint64_t blank_lines = 0;
  std::uint64_t surplus_values = 0;  ///< The bag values beyond their column's max-values.
  // Two sums of the rows' hashes. The second weights each by its row's number, and so tells orders
  // apart.
  std::uint64_t hash_sum = 0;
  std::uint64_t digest = 0;
  /// Tells apart equal rows whose cells belong to other columns, as under another header. It is 0
  /// if every file has the schema's columns in their order.
  std::uint64_t columns_digest = 0;
  /// Whether the log has one binary label, so that `clicks` says what its labels are.
  bool has_clicks = true;

  bool has_one_class() const { return has_clicks && (clicks == 0 || clicks == rows); }

  void add(const table::Row& row, std::uint64_t hash, std::uint64_t columns_hash) {
    ++rows;
    clicks += row.labels.front() > 0 ? 1 : 0;
    surplus_values += row.surplus_values;
    hash_sum += hash;
    digest += rows * hash;
    columns_digest += columns_hash * hash;
  }

  /// Adds the counts of rows that come after these.
  RowCounts& operator+=(const RowCounts& other) {
    digest += other.digest + rows * other.hash_sum;
    hash_sum += other.hash_sum;
    columns_digest += other.columns_digest;
    has_clicks &= other.has_clicks;
    rows += other.rows;
    clicks += other.clicks;
    short_rows += other.short_rows;
    bad_rows += other.bad_rows;
    blank_lines += other.blank_lines;
    surplus_values += other.surplus_values;
    return *this;
  }
};

}  // namespace rondo::ctr
