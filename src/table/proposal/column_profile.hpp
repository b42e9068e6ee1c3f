// Guesses the kind of one column from its sampled cells, and from their rows' labels if there are
// any. The column's name plays no part. docs/schema.md has the rules.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "table/proposal/column_values.hpp"
#include "table/schema.hpp"

namespace rondo::table {

/// A column of numbers may have this many different words for a missing one.
inline constexpr std::size_t kMostMissingWords = 8;

struct Guess {
  /// Whether a model should take the column.
  enum class Use {
    feature,
    id,       ///< It names its row.
    useless,  ///< It is empty or constant, or tells nothing.
  };

  /// What the column is as a feature, whatever its `use`: a number, token, bag, time or vector.
  Kind kind = Kind::token;
  std::string reason{};  ///< For the user. It may be empty, and quotes no cell.
  Use use = Use::feature;

  bool holds_codes = false;     ///< Whether the tokens are whole numbers.
  bool holds_booleans = false;  ///< Whether they go through `boolean_token`.
  // The one that goes with `kind` is set, apart from its name.
  Bag bag{};
  Time time{};
  Vector vector{};
};

class ColumnProfile {
 public:
  /// `cells` are in the order of the table, and their text must outlive the profile. Those in
  /// `missing_values`, the usual markers such as NA, and the `missing_words` count as empty.
  ColumnProfile(io::Cells cells, io::DecimalMark decimal_mark,
                std::span<const std::string> missing_values);

  /// `is_whole` says that the cells are all that the column has, and not a sample.
  Guess guess(RowClasses classes = {}, bool is_whole = true) const;
  /// Returns text such as "9 values: 'a', 'b', ..." or "from 1 to 99; 5% empty".
  std::string describe(const Guess& guess) const;

  const ColumnValues& values() const { return values_; }
  /// Returns the few words, such as "unknown", that recur among many different numbers.
  const std::vector<std::string>& missing_words() const { return missing_words_; }

 private:
  Guess guess_kind(RowClasses classes, bool is_whole) const;

  ColumnValues values_;
  std::optional<TimeFormat> written_times_;  // If it is set, the values' numbers are seconds.
  std::vector<std::string> missing_words_;
};

}  // namespace rondo::table
