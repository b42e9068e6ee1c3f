// What the sampled cells of one column suggest it is. docs/schema.md has the rules.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "table/schema.hpp"

namespace rondo::table {

struct Guess {
  Kind kind;
  std::string reason;
  char separator = '\0';  ///< Of a bag.
  bool holds_codes = false;
};

class ColumnProfile {
 public:
  using Labels = std::span<const std::optional<bool>>;

  /// `cells` must outlive it. Those in `missing_values`, and the usual marks, count as empty.
  ColumnProfile(std::string name, std::span<const std::string> cells, char separator,
                std::span<const std::string> missing_values);

  /// Anything but the label. Several columns may each be taken for the id, or the weight.
  Guess guess() const;
  /// Whether the column alone tells every row's label, as one that is filled in after a click does.
  bool gives_away(Labels labels) const;
  /// Whether all values are tokens of this many hexadecimal digits.
  bool is_hexadecimal(std::size_t digits) const;

  /// The marks of missing values that occur, but were not among `missing_values`.
  const std::vector<std::string_view>& marks() const { return marks_; }
  /// "9 values: 'a', 'b', ...", the most frequent first.
  std::string describe() const;

 private:
  /// The number of rows whose value passes the test.
  template <class Test>
  std::size_t rows_with(const Test& test) const;
  bool is_named(std::span<const std::string_view> words) const;
  bool is_unique() const;
  bool holds_numbers() const;
  std::optional<char> bag_separator() const;
  Guess guess_for_numbers() const;

  std::string name_;
  char separator_;
  std::vector<std::string_view> cells_;  // Empty where missing.
  std::map<std::string_view, std::size_t> counts_;
  std::size_t filled_ = 0;
  std::vector<double> numbers_;  // Of each cell, or NaN.
  std::vector<std::string_view> marks_;
};

}  // namespace rondo::table
