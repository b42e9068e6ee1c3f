#include "report/chart.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/range.hpp"

namespace rondo::report {
namespace {

// These are in the units of the drawing, which are about a pixel.
constexpr double kWidth = 540;
constexpr double kRight = kWidth - 18;
constexpr double kTop = 10;

constexpr std::size_t kMostPoints = 300;
constexpr std::size_t kMostDots = 40;

/// Returns a text such as "12.5k", "3M" or "0.25", with at most `digits` significant digits.
std::string abbreviate(double value, int digits) {
  for (const auto& [unit, suffix] : {std::pair{1e9, "G"}, {1e6, "M"}, {1e3, "k"}}) {
    const double size = std::abs(value) / unit;
    if (size >= 0.9995 && size < 999.5)
      return fmt::format("{:.{}g}{}", value / unit, digits, suffix);
  }
  return fmt::format("{:.{}g}", value, digits);
}

/// Maps values to positions in the drawing. The range is widened to about six ticks that are 1, 2
/// or 5 times a power of ten apart, and at least `least_step`.
class Axis {
 public:
  Axis(double low, double high, double low_place, double high_place, double least_step = 1e-12)
      : low_place_(low_place), high_place_(high_place) {
    if (high - low <= 1e-4 * std::abs(high)) {
      const double margin = high == 0 ? 1 : 0.1 * std::abs(high);
      high += margin;
      if (low != 0) low -= margin;
    }
    const double rough = std::max((high - low) / 6, least_step);
    const double decade = std::pow(10, std::floor(std::log10(rough)));
    for (const double factor : {10, 5, 2, 1}) {
      if (factor * decade >= rough * (1 - 1e-9)) step_ = factor * decade;
    }
    first_ = std::lround(std::floor(low / step_ + 1e-9));
    last_ = std::max(first_ + 1, std::lround(std::ceil(high / step_ - 1e-9)));
  }

  double place(double value) const {
    const double share = (value / step_ - double(first_)) / double(last_ - first_);
    return std::lerp(low_place_, high_place_, share);
  }

  /// Fills in `format` for each tick. Its arguments are the tick's position, its label, and `rest`.
  Html ticks(Html::Literal format, auto... rest) const {
    Html html;
    for (long tick = first_; tick <= last_; ++tick) {
      const double value = double(tick) * step_;
      html += Html::of(format, place(value), abbreviate(value, 6), rest...);
    }
    return html;
  }

 private:
  double low_place_;
  double high_place_;
  double step_ = 1;
  long first_ = 0;  // The first and the last tick are these multiples of the step.
  long last_ = 0;
};

// These draw an axis's grid lines and their labels.
Html x_grid(const Axis& x, double bottom) {
  return x.ticks(R"(<path class="grid" d="M{0:.1f} {2}V{3}"/><text x="{0:.1f}" y="{4}">{1}</text>)",
                 kTop, bottom, bottom + 13);
}
Html y_grid(const Axis& y, double left) {
  return y.ticks(R"(<path class="grid" d="M{2} {0:.1f}H{3}"/>)"
                 R"(<text class="end" x="{4}" y="{0:.1f}">{1}</text>)",
                 left, kRight, left - 7);
}

Html svg(double height, std::string_view description, const Html& content) {
  return Html::of("<svg viewBox=\"0 0 {} {:.0f}\" role=\"img\" aria-label=\"{}\">\n{}</svg>\n",
                  kWidth, height, description, content);
}

/// Centres the titles on a plot that spans `left` to `kRight` and `kTop` to `bottom`.
Html axis_titles(std::string_view x_title, std::string_view y_title, double left, double bottom,
                 double x_title_y) {
  return Html::of(R"svg(<text x="{:.0f}" y="{:.0f}">{}</text>)svg"
                  R"svg(<text transform="translate(8 {:.0f})rotate(-90)">{}</text>)svg",
                  (left + kRight) / 2, x_title_y, x_title, (kTop + bottom) / 2, y_title);
}

Html legend(const Html& swatches) { return Html::of(R"(<div class="legend">{}</div>)", swatches); }

/// Reduces a curve to at most `kMostPoints`, each the mean of consecutive points.
Points downsample(std::span<const Point> points) {
  Points means(std::min(points.size(), kMostPoints));
  for (std::size_t i = 0; i < means.size(); ++i) {
    const std::span<const Point> some = Range{0, points.size()}.share(i, means.size()).of(points);
    for (const Point& point : some) means[i] = {means[i].x + point.x, means[i].y + point.y};
    means[i] = {means[i].x / double(some.size()), means[i].y / double(some.size())};
  }
  return means;
}

Html draw_curve(const Curve& curve, const Axis& x, const Axis& y) {
  const bool has_dots = curve.points.size() <= (curve.has_dots ? kMostDots : 1);
  std::string places;
  Html dots;
  for (const Point& point : curve.points) {
    places += fmt::format("{:.1f},{:.1f} ", x.place(point.x), y.place(point.y));
    if (!has_dots) continue;
    dots +=
        Html::of(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3"><title>{:.6g}, {:.6g}</title></circle>)",
                 x.place(point.x), y.place(point.y), point.x, point.y);
  }
  return Html::of("<g fill=\"{0}\"><polyline stroke=\"{0}\" points=\"{1}\"/>{2}</g>\n",
                  colour_of(curve.colour), places, dots);
}

}  // namespace

Html draw_lines(std::vector<Curve> curves, const std::string& x_title, const std::string& y_title,
                Frame frame) {
  Points all;
  for (Curve& curve : curves) {
    curve.points = downsample(curve.points);
    all.insert(all.end(), curve.points.begin(), curve.points.end());
  }
  if (all.empty()) return {};

  const bool is_diagonal = frame == Frame::diagonal || frame == Frame::diagonal_fitted;
  double right = std::ranges::max(all, {}, &Point::x).x;
  double high = std::ranges::max(all, {}, &Point::y).y;
  double low = std::ranges::min(all, {}, &Point::y).y;
  if (frame == Frame::from_zero || frame == Frame::diagonal) low = std::min(low, 0.0);
  if (is_diagonal) low = std::min(low, std::ranges::min(all, {}, &Point::x).x);
  if (frame == Frame::from_zero) high *= 1.05;  // This keeps a constant curve off the top edge.
  if (is_diagonal) right = high = std::max(right, high);
  constexpr double left = 68;
  const double bottom = is_diagonal ? 340 : 240;
  const Axis x = is_diagonal ? Axis(low, right, left, kRight) : Axis(0, right, left, kRight, 1);
  const Axis y(low, high, bottom, kTop);

  Html content = x_grid(x, bottom) + y_grid(y, left) +
                 axis_titles(x_title, y_title, left, bottom, bottom + 31);
  if (is_diagonal)
    content += Html::of(R"(<path class="guide" d="M{} {}L{} {}"/>)", left, bottom, kRight, kTop);
  Html swatches;
  for (const Curve& curve : curves) {
    if (curve.points.empty()) continue;
    content += draw_curve(curve, x, y);
    if (!curve.name.empty()) swatches += swatch(curve.colour, curve.name);
  }
  return svg(bottom + 40, y_title + " by " + x_title, content) + legend(swatches);
}

Html draw_bars(const std::vector<Bar>& bars, const std::vector<std::string>& phases) {
  constexpr double left = 84;
  const double pitch = std::min(44.0, 280 / double(bars.size()));
  const double bottom = kTop + pitch * double(bars.size());
  double longest = 0;
  for (const Bar& bar : bars)
    longest = std::max(longest, std::reduce(bar.seconds.begin(), bar.seconds.end()));
  const Axis x(0, longest, left, kRight);
  Html content = x_grid(x, bottom) + axis_titles("seconds", "rank", left, bottom, bottom + 31);
  for (double middle = kTop + pitch / 2; const auto& [name, seconds] : bars) {
    content +=
        Html::of("\n<text class=\"end\" x=\"{}\" y=\"{:.1f}\">{}</text>", left - 7, middle, name);
    double before = 0;
    for (std::size_t phase = 0; phase < seconds.size(); ++phase) {
      const double after = before + seconds[phase];
      content +=
          Html::of(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="{}"/>)",
                   x.place(before), middle - 0.38 * pitch, x.place(after) - x.place(before),
                   0.76 * pitch, colour_of(phase));
      before = after;
    }
    middle += pitch;
  }
  Html swatches;
  for (std::size_t i = 0; i < phases.size(); ++i) swatches += swatch(i, phases[i]);
  return svg(bottom + 40, "seconds by phase and rank", content) + legend(swatches);
}

Html draw_ranking(const std::vector<std::pair<std::string, double>>& values,
                  const std::string& x_title, std::size_t colour) {
  if (values.empty()) return {};
  constexpr double left = 170;
  constexpr double pitch = 20;
  const double bottom = kTop + pitch * double(values.size());
  const auto [least, most] =
      std::ranges::minmax(values, {}, [](const auto& entry) { return entry.second; });
  const Axis x(std::min(least.second, 0.0), std::max(most.second, 0.0), left, kRight);
  Html content = x_grid(x, bottom) + axis_titles(x_title, "", left, bottom, bottom + 31);
  for (double middle = kTop + pitch / 2; const auto& [name, value] : values) {
    content += Html::of("\n<text class=\"end\" x=\"{}\" y=\"{:.1f}\">{}</text>", left - 7, middle,
                        shorten(name, 24));
    content += Html::of(
        R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="{}"><title>{:.4g}</title></rect>)",
        x.place(std::min(value, 0.0)), middle - 0.38 * pitch, std::abs(x.place(value) - x.place(0)),
        0.76 * pitch, colour_of(colour), value);
    middle += pitch;
  }
  return svg(bottom + 40, x_title, content);
}

Html draw_confusion(const std::vector<std::string>& names,
                    const std::vector<std::vector<double>>& counts) {
  constexpr std::size_t most_characters = 16;
  constexpr double character_width = 6.8;
  std::size_t longest = 0;
  for (const std::string& name : names) longest = std::max(longest, name.size());
  const double name_width = character_width * double(std::min(longest, most_characters));
  const auto side = double(names.size());
  const double left = 30 + name_width;
  const Point cell{(kRight - left) / side, std::min((kRight - left) / side, 44.0)};
  const double bottom = kTop + cell.y * side;
  const bool is_slanted = name_width > cell.x;
  const double height = bottom + 42 + (is_slanted ? 0.7 * name_width : 0);

  const auto is_short = [](const std::vector<double>& row) { return std::ranges::max(row) < 1000; };
  const bool counts_fit = cell.x > 6 * character_width || std::ranges::all_of(counts, is_short);
  const auto label_of = [&](double count, double total) {
    if (counts_fit) return abbreviate(count, 3);
    return count < total / 100 ? std::string("<1") : fmt::format("{:.0f}", 100 * count / total);
  };

  Html content =
      axis_titles(counts_fit ? "predicted (examples)" : "predicted (% of the actual class)",
                  "actual", left, bottom, height - 9);
  for (std::size_t row = 0; row < names.size(); ++row) {
    const std::string name = shorten(names[row], most_characters);
    const double y = kTop + cell.y * double(row);
    content += Html::of("\n<text class=\"end\" x=\"{:.1f}\" y=\"{:.1f}\">{}</text>", left - 7,
                        y + cell.y / 2, name);
    content += Html::of(
        R"svg(<text class="{}" transform="translate({:.1f} {:.1f})rotate({})">{}</text>)svg",
        is_slanted ? "end" : "", left + cell.x * (double(row) + 0.5), bottom + 11,
        is_slanted ? -45 : 0, name);
    const double total = std::reduce(counts[row].begin(), counts[row].end());
    for (std::size_t column = 0; column < names.size(); ++column) {
      const double count = counts[row][column];
      if (count == 0) continue;
      const double x = left + cell.x * double(column);
      content += Html::of(
          R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" opacity="{:.2f}"/>)"
          R"(<text class="{}" x="{:.1f}" y="{:.1f}">{}</text>)",
          x + 0.5, y + 0.5, cell.x - 1, cell.y - 1, 0.07 + 0.93 * count / total,
          count > 0.6 * total ? "light" : "dark", x + cell.x / 2, y + cell.y / 2,
          label_of(count, total));
    }
  }
  return svg(height, "confusion matrix",
             Html::of(R"(<rect x="{:.1f}" y="{}" width="{:.1f}" height="{:.1f}" fill="#fafbfc"/>)"
                      R"(<g fill="{}" font-size="{:.1f}">{}</g>)",
                      left, kTop, kRight - left, bottom - kTop, colour_of(0),
                      std::min(11.5, 0.46 * cell.x), content));
}

}  // namespace rondo::report
