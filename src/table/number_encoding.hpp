// Encodes the values of a numeric column by scaling them into dense features, by sorting them into
// buckets that get embeddings, or both.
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
    /// Both. Each piece between two edges gives a dense feature that rises by 1 across it, as in
    /// the piecewise linear encoding of Gorishniy, Rubachev and Babenko (2022), and is 0 at the
    /// median and for an empty cell. Each value is also a bucket by itself, so that a frequent one,
    /// such as a code or a round price, can differ from its neighbours.
    piecewise,
  };

  /// Returns the rules by the names that flags, schema files and transforms use.
  static const std::map<std::string, Rule>& rules();
  static const std::string& name_of(Rule rule);

  /// Returns a piecewise encoding of sorted values, with at most `pieces` pieces.
  static NumberEncoding in_pieces(std::span<const double> sorted, std::size_t pieces);

  bool has_buckets() const { return rule != Rule::log1p && rule != Rule::minmax; }
  /// Returns the number of dense features that it gives.
  std::size_t width() const;
  /// Returns the bucket of x, which is NaN for an empty cell. The rule must have buckets.
  std::optional<std::int64_t> bucket_of(double x) const;

  Rule rule = Rule::log1p;
  double min = 0;
  double max = 1;
  std::vector<double> edges{};  ///< Ascending.
  double median = 0;
};

/// Writes the dense features of all numbers, in order.
void scale_numbers(std::span<const NumberEncoding> encodings, std::span<const double> numbers,
                   std::span<float> scaled);

/// Returns edges that cut sorted values into at most `buckets` runs, of `fewest` or more each.
/// Equal values stay together: one that fills a run gets its own, and the others share the
/// remaining runs evenly.
std::vector<double> quantile_edges(std::span<const double> sorted, std::size_t buckets,
                                   std::size_t fewest);

}  // namespace rondo::table
