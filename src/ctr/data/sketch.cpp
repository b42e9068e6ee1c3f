#include "ctr/data/sketch.hpp"

#include <algorithm>
#include <cmath>

#include "core/range.hpp"

namespace rondo::ctr {

Sketch Sketch::of(std::vector<double> sample, double weight, std::size_t most_points) {
  std::erase_if(sample, [](double value) { return std::isnan(value); });
  std::ranges::sort(sample);
  // A run of equal values is never divided, and one that fills a point shares it with no other.
  std::vector<Range> runs;
  for (std::size_t i = 0; i < sample.size(); ++i) {
    if (i == 0 || sample[i] != sample[i - 1]) runs.push_back({i, i});
    ++runs.back().end;
  }
  const std::size_t full = runs.size() <= most_points ? 1 : ceil_div(sample.size(), most_points);
  Sketch sketch;
  for (std::size_t run = 0; run < runs.size();) {
    double mean = sample[runs[run].begin];
    std::size_t count = runs[run++].size();
    for (; count < full && run < runs.size() && runs[run].size() < full; ++run) {
      count += runs[run].size();
      const double share = static_cast<double>(runs[run].size()) / static_cast<double>(count);
      mean = (1 - share) * mean + share * sample[runs[run].begin];
    }
    sketch.points.push_back({mean, weight * static_cast<double>(count)});
  }
  return sketch;
}

std::vector<double> Sketch::sample(double weight, std::size_t most_values) const {
  std::vector<Point> sorted = points;
  std::erase_if(sorted, [](const Point& point) { return std::isnan(point.value); });
  std::ranges::stable_sort(sorted, {}, &Point::value);
  std::vector<double> values;
  double due = 0;
  for (const Point& point : sorted) {
    due += point.weight / weight;
    while (values.size() < most_values && static_cast<double>(values.size()) + 0.5 < due)
      values.push_back(point.value);
  }
  return values;
}

}  // namespace rondo::ctr
