// Encodes the values of a numeric column, either by scaling them into dense features or by sorting
// them into buckets that get embeddings.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace rondo::table {

inline constexpr std::size_t kMaxBuckets = 1024;

struct NumberEncoding {
  enum class Rule {
    // The number is scaled. An empty cell becomes 0.
    log1p,   ///< log(1 + max(x, 0))
    minmax,  ///< (x - min) / (max - min), not clipped
    // The number's bucket is the token of a field.
    log_square,  ///< floor(ln(x)²) above 2, and otherwise the whole part. An empty cell is 0.
    quantiles,   ///< How many edges are at most x. An empty cell has no bucket.
  };

  /// Returns the rules by the names that flags, schema files and transforms use.
  static const std::map<std::string, Rule>& rules();
  static const std::string& name_of(Rule rule);

  bool has_buckets() const { return rule == Rule::log_square || rule == Rule::quantiles; }
  /// Returns the bucket of x, which is NaN for an empty cell. The rule must have buckets.
  std::optional<std::int64_t> bucket_of(double x) const;

  Rule rule = Rule::log1p;
  double min = 0;
  double max = 1;
  std::vector<double> edges{};  ///< Ascending.
};

/// Writes the numbers that have no buckets, scaled and in order.
void scale_numbers(std::span<const NumberEncoding> encodings, std::span<const double> numbers,
                   std::span<float> scaled);

/// Returns edges that cut sorted values into at most `buckets` runs, of `fewest` or more each.
/// Equal values stay together: one that fills a run gets its own, and the others share the
/// remaining runs evenly.
std::vector<double> quantile_edges(std::span<const double> sorted, std::size_t buckets,
                                   std::size_t fewest);

}  // namespace rondo::table
