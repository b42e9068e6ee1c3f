#include "gnn/graph/features/scale.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>

namespace rondo::gnn {
namespace {

/// A standardised value is clipped at this many deviations.
constexpr double kClip = 6;
/// Values are standardised if they correlate this well with their normal scores. Uniform values
/// reach 0.98, and exponential ones 0.90.
constexpr double kLeastCorrelation = 0.95;

struct Moments {
  explicit Moments(const std::vector<double>& values)
      : mean(std::accumulate(values.begin(), values.end(), 0.0) / double(values.size())) {
    for (const double x : values) deviation += (x - mean) * (x - mean);
    deviation = std::sqrt(deviation / double(values.size()));
  }

  double mean;
  double deviation = 0;
};

/// Maps the quantiles at z = -3.5, -3.25, ..., 3.5 to those z. A value that spans several of them
/// gets their mean, weighted by the normal density.
Scale normal_scores(const std::vector<double>& sorted) {
  constexpr int steps = 14;
  Scale scale;
  double weight = 0;
  for (int step = -steps; step <= steps; ++step) {
    const double z = step / 4.0;
    const double share = std::erfc(-z / std::numbers::sqrt2) / 2;
    const auto place = static_cast<std::size_t>(share * double(sorted.size()));
    const double x = step == -steps  ? sorted.front()
                     : step == steps ? sorted.back()
                                     : sorted[place];
    if (scale.from.empty() || x > scale.from.back()) {
      scale.from.push_back(x);
      scale.to.push_back(0);
      weight = 0;
    }
    const double density = std::exp(-z * z / 2);
    weight += density;
    scale.to.back() += (z - scale.to.back()) * density / weight;
  }
  return scale;
}

}  // namespace

Scale Scale::fit(const std::vector<double>& sorted, bool keeps_zero) {
  if (sorted.front() == sorted.back()) return {{sorted.front()}, {0}};
  Scale scale = normal_scores(sorted);
  std::vector<double> scores(sorted.size());
  std::ranges::transform(sorted, scores.begin(), std::cref(scale));
  const Moments raw(sorted);
  const Moments scored(scores);
  double covariance = 0;
  for (std::size_t i = 0; i < sorted.size(); ++i)
    covariance += (sorted[i] - raw.mean) * (scores[i] - scored.mean) / double(sorted.size());
  const double low = raw.mean - kClip * raw.deviation;
  const double high = raw.mean + kClip * raw.deviation;
  if (!keeps_zero && low < high &&
      covariance >= kLeastCorrelation * raw.deviation * scored.deviation) {
    return {{low, high}, {-kClip, kClip}};
  }
  const double origin = keeps_zero ? scale(0) : scored.mean;
  // If nearly all values are equal, variance 1 would make the few others huge.
  for (double& z : scale.to) z = (z - origin) / (keeps_zero ? 1 : std::max(scored.deviation, 0.5));
  // Quantiles close the gap between a few far values and the rest, which may be all that marks a
  // rare class. So a value keeps its standard score where that is further out.
  for (std::size_t i = 0; i < scale.to.size() && !keeps_zero && low < high; ++i) {
    const double standard = std::clamp((scale.from[i] - raw.mean) / raw.deviation, -kClip, kClip);
    double& z = scale.to[i];
    z = z < 0 ? std::min(z, standard) : std::max(z, standard);
  }
  return scale;
}

double Scale::operator()(double x) const {
  if (from.empty()) return x;
  if (x <= from.front()) return to.front();
  if (!(x < from.back())) return to.back();
  const auto i = static_cast<std::size_t>(std::ranges::upper_bound(from, x) - from.begin());
  return to[i - 1] + (to[i] - to[i - 1]) * ((x - from[i - 1]) / (from[i] - from[i - 1]));
}

}  // namespace rondo::gnn
