// Draws line charts, stacked bars and confusion matrices as inline SVG. Each is half a page wide,
// and its size in bytes is bounded, however long the run was.
#pragma once

#include "report/html.hpp"
#include "report/run.hpp"

namespace rondo::report {

struct Curve {
  std::string name;       ///< A curve without a name is left out of the legend.
  std::size_t colour;     ///< This is an index for `colour_of`.
  Points points;          ///< A long curve is drawn as the means of equal groups of its points.
  bool has_dots = false;  ///< If true, each point is marked, unless there are too many.
};

/// How the axes of a line chart are scaled.
enum class Frame {
  fitted,           ///< x counts steps, and y spans the range of the values.
  from_zero,        ///< x counts steps, and y starts at 0.
  diagonal,         ///< Both axes are rates on one scale, and a dashed line marks x = y.
  diagonal_fitted,  ///< The same, but the scale spans the range of the values.
};

/// Returns nothing if no curve has a point.
Html draw_lines(std::vector<Curve> curves, const std::string& x_title, const std::string& y_title,
                Frame frame = Frame::fitted);

/// The time of one rank, or the mean of several, with one value for each phase.
struct Bar {
  std::string name;
  std::vector<double> seconds;
};

/// Draws horizontal stacked bars, in which phase i has `colour_of(i)`.
Html draw_bars(const std::vector<Bar>& bars, const std::vector<std::string>& phases);

/// Draws a horizontal bar for each named value, from the top down. It returns nothing for none.
Html draw_ranking(const std::vector<std::pair<std::string, double>>& values,
                  const std::string& x_title, std::size_t colour);

/// Draws counts by [actual][predicted] class, each shaded by its share of its row. If the counts do
/// not fit into the cells, those show the shares instead.
Html draw_confusion(const std::vector<std::string>& names,
                    const std::vector<std::vector<double>>& counts);

}  // namespace rondo::report
