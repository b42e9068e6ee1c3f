// Brings a number of any scale to about mean 0 and variance 1, by a rising, piecewise linear
// function. For well-behaved values that is the usual standardisation. Heavy tails, outliers and
// sentinels such as -999 would squeeze all other values together, so those columns are mapped to
// the normal scores of their quantiles, as scikit-learn's `QuantileTransformer` does.
#pragma once

#include <vector>

namespace rondo::gnn {

/// The function through the points (from[i], to[i]), which is constant beyond its ends, as
/// `numpy.interp` is. Without points, it leaves a number as it is.
struct Scale {
  std::vector<double> from;  ///< Strictly ascending.
  std::vector<double> to;

  /// Fits a scale to sampled values, which are ascending and not empty. With `keeps_zero`, most of
  /// them are 0, and the scale leaves those 0.
  static Scale fit(const std::vector<double>& sorted, bool keeps_zero);

  bool is_identity() const { return from.empty(); }
  double operator()(double x) const;
};

}  // namespace rondo::gnn
