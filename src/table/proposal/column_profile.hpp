// Guesses the kind of one column from its name and its sampled cells. docs/schema.md has the rules.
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
  char separator = '\0';  ///< What separates the values, if the column is a bag.
  bool holds_codes = false;
};

class ColumnProfile {
 public:
  using Labels = std::span<const std::optional<bool>>;

  /// `cells` must outlive the profile. Cells in `missing_values`, and the usual markers such as NA,
  /// count as empty.
  ColumnProfile(std::string name, std::span<const std::string> cells, io::DecimalMark decimal_mark,
                std::span<const std::string> missing_values);

  /// Guesses any kind but the label. Several columns may each be taken for the id or the weight.
  Guess guess() const;
  /// Whether the column alone tells every row's label, as one that is filled in after a click does.
  bool gives_away(Labels labels) const;
  /// Whether all values are tokens of this many hexadecimal digits.
  bool is_hexadecimal(std::size_t digits) const;

  /// Returns the markers of missing values that occur, but are not among `missing_values`.
  const std::vector<std::string_view>& marks() const { return marks_; }
  /// Returns text such as "9 values: 'a', 'b', ...", with the most frequent first.
  std::string describe() const;

 private:
  /// Returns the number of rows whose value passes the test.
  template <class Test>
  std::size_t rows_with(const Test& test) const;
  bool is_named(std::span<const std::string_view> words) const;
  bool is_unique() const;
  bool holds_numbers() const;
  std::optional<char> bag_separator() const;
  Guess guess_for_numbers() const;

  std::string name_;

  std::vector<std::string_view> cells_;  // Empty where missing.
  std::map<std::string_view, std::size_t> counts_;
  std::size_t filled_ = 0;
  std::vector<double> numbers_;  // Each cell's value, or NaN if it is no number.
  std::vector<std::string_view> marks_;
};

}  // namespace rondo::table
