// Summarises a column in a few numbers that can be stored, and tells from two such summaries
// whether the column has drifted. A difference counts only if it is large, beyond chance, and
// beyond what the column already showed from one stretch of the training rows to another.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "io/json.hpp"

namespace rondo::table {

/// It holds no text of the column. A few thousand sampled rows are enough to make it.
struct ColumnStatistics {
  // These take a value for each sampled row, in the order of the table.

  /// An empty cell is NaN.
  static ColumnStatistics of_numbers(std::span<const double> values);
  /// Later times are no drift, so this notes only how many are empty or at midnight.
  static ColumnStatistics of_times(std::span<const double> values);
  /// Takes each row's `vector_summary`.
  static ColumnStatistics of_vectors(std::span<const double> summaries);
  /// Takes the hash of each row's token, or of one item of its list, and 0 for an empty cell.
  static ColumnStatistics of_tokens(std::span<const std::uint64_t> hashes);

  static ColumnStatistics from_json(const io::Json& json);
  io::Json to_json() const;

  std::size_t rows = 0;  ///< 0 if nothing but `unknown_share` is known.
  double empty_share = 0;
  /// The share of rows whose token is not in the model's vocabulary. The caller sets it.
  double unknown_share = 0;

  // The shares below are of the cells that are not empty.
  double top_share = 0;  ///< That of the most frequent value.
  double zero_share = 0;
  double midnight_share = 0;                   ///< That of the times that are just a date.
  std::vector<double> quantiles{};             ///< Evenly spaced, of the numbers other than 0.
  std::map<std::uint64_t, double> frequent{};  ///< The top tokens' shares, by 32 bits of hash.
  bool is_vector = false;

  /// How far a stretch of consecutive rows usually is from the whole column, beyond chance. It is
  /// near 0 for a steady column, and near 1 for one that follows the order of the rows.
  double unsteadiness = 0;
  /// The share of the last rows' tokens that the first rows lack, beyond chance.
  double turnover = 0;
};

using StatisticsByColumn = std::map<std::string, ColumnStatistics>;

/// Returns a fixed weighted sum of a vector's values, or NaN if it has none.
double vector_summary(std::span<const float> values);

/// Returns what has changed, as words to follow a column's name, such as "is empty in 100% of the
/// rows, against 0% in training". Returns empty text if the column has not drifted.
std::string describe_drift(const ColumnStatistics& training, const ColumnStatistics& now);

}  // namespace rondo::table
