// Summarises a column's values by a few weighted points, so that sites can fit one transform
// without sending their rows. A point is the mean of neighbouring values, as in a t-digest, but all
// points have about the same weight. A column with few distinct values is summarised exactly.
#pragma once

#include <span>
#include <tuple>
#include <vector>

namespace rondo::ctr {

struct Sketch {
  struct Point {
    static auto fields(auto& self) { return std::tie(self.value, self.weight); }

    double value = 0;
    double weight = 0;  ///< The point stands for this many rows.
  };
  static auto fields(auto& self) { return std::tie(self.points); }

  /// Each value of the sample stands for `weight` rows. NaNs are left out.
  static Sketch of(std::vector<double> sample, double weight, std::size_t most_points);
  void add(const Sketch& other) {
    points.insert(points.end(), other.points.begin(), other.points.end());
  }
  /// Returns an ascending sample, in which each value stands for `weight` rows. It has at most
  /// `most_values`.
  std::vector<double> sample(double weight, std::size_t most_values) const;

  std::vector<Point> points;
};

}  // namespace rondo::ctr
