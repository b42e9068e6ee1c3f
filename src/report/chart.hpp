// Drawings in SVG, each as wide as half a page and of a bounded size.
#pragma once

#include <span>

#include "report/html.hpp"
#include "report/run.hpp"

namespace rondo::report {

struct Curve {
  enum class Style { line, dotted };

  std::string name;  ///< In the legend, which leaves out an empty one.
  std::string colour;
  std::span<const Point> points;  ///< Too many are drawn as the means of equal runs of them.
  Style style = Style::line;
};

struct LineChart {
  enum class Frame {
    fitted,     ///< Steps from 0, against the range of the values.
    from_zero,  ///< The same, with values from 0.
    diagonal,   ///< Two rates on one scale, with the line on which they are equal.
  };

  std::string x_title;
  std::string y_title;
  Frame frame = Frame::fitted;
  std::vector<Curve> curves;
};

/// Empty if no curve has a point.
Html draw(const LineChart& chart);

/// Bars of seconds, each in the same parts.
struct BarChart {
  struct Bar {
    std::string name;
    std::vector<double> seconds;
  };

  std::vector<std::string> parts;  ///< Part i has `colour_of(i)`.
  std::vector<Bar> bars;
};

Html draw(const BarChart& chart);

/// Counts by actual and predicted class, each shaded by its share of its row. Where they do not
/// fit, it shows those shares.
Html draw_confusion(const std::vector<std::string>& names,
                    const std::vector<std::vector<double>>& counts);

}  // namespace rondo::report
