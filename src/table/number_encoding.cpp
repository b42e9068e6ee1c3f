#include "table/number_encoding.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>

namespace rondo::table {
namespace {

/// Returns function(x) for x ≥ 0, from a table if x is a small count, as most in a click log are.
template <auto function>
auto tabulated(double x) {
  static const auto table = [] {
    std::array<decltype(function(0)), 4096> values{};
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = function(static_cast<double>(i));
    return values;
  }();
  const auto count = static_cast<int>(std::min<double>(x, table.size() - 1));
  return count == x ? table[count] : function(x);
}

float log1p_of(double x) { return static_cast<float>(std::log1p(x)); }

std::int64_t log_square_of(double x) {
  return static_cast<std::int64_t>(x > 2 ? std::log(x) * std::log(x) : x);
}

/// Writes a feature for each piece, and returns the end of those.
float* write_pieces(const NumberEncoding& encoding, double x, float* features) {
  for (std::size_t i = 1; i < encoding.edges.size(); ++i) {
    const double low = encoding.edges[i - 1];
    const double high = encoding.edges[i];
    const double rise = std::clamp(x, low, high) - std::clamp(encoding.median, low, high);
    *features++ = static_cast<float>(rise / (high - low));
  }
  return features;
}

/// Returns how many values each bucket should hold, leaving aside the runs of equal values that
/// fill one by themselves.
double even_size(std::vector<std::size_t> runs, std::size_t values, std::size_t buckets) {
  std::ranges::sort(runs, std::greater());
  for (const std::size_t run : runs) {
    if (buckets == 1 || run * buckets < values) break;
    values -= run;
    --buckets;
  }
  return static_cast<double>(values) / static_cast<double>(buckets);
}

/// Returns the index of the first value of each bucket but the first.
std::vector<std::size_t> cut_runs(std::span<const std::size_t> runs, std::size_t values,
                                  double size, std::size_t fewest) {
  std::vector<std::size_t> cuts;
  std::size_t held = 0;
  std::size_t place = 0;
  for (const std::size_t run : runs) {
    const bool is_due = static_cast<double>(std::max(held, run)) >= size;
    if (is_due && held >= fewest && values - place >= fewest) {
      cuts.push_back(place);
      held = 0;
    }
    held += run;
    place += run;
  }
  return cuts;
}

}  // namespace

const std::map<std::string, NumberEncoding::Rule>& NumberEncoding::rules() {
  static const std::map<std::string, Rule> names{{"log1p", Rule::log1p},
                                                 {"minmax", Rule::minmax},
                                                 {"log-square", Rule::log_square},
                                                 {"quantiles", Rule::quantiles},
                                                 {"piecewise", Rule::piecewise}};
  return names;
}

const std::string& NumberEncoding::name_of(Rule rule) {
  return std::ranges::find(rules(), rule, [](const auto& entry) { return entry.second; })->first;
}

NumberEncoding NumberEncoding::in_pieces(std::span<const double> sorted, std::size_t pieces) {
  if (sorted.empty()) return {Rule::piecewise};
  std::vector<double> edges = quantile_edges(sorted, pieces, 1);
  edges.insert(edges.begin(), sorted.front() + 0.0);
  if (edges.back() < sorted.back()) edges.push_back(sorted.back() + 0.0);
  return {.rule = Rule::piecewise, .edges = edges, .median = sorted[sorted.size() / 2] + 0.0};
}

std::size_t NumberEncoding::width() const {
  if (rule == Rule::piecewise) return edges.empty() ? 0 : edges.size() - 1;
  return has_buckets() ? 0 : 1;
}

std::optional<std::int64_t> NumberEncoding::bucket_of(double x) const {
  if (rule == Rule::log_square) {
    if (x >= 0) return tabulated<log_square_of>(x);
    return std::isnan(x) ? 0 : static_cast<std::int64_t>(std::max(x, -0x1p62));
  }
  if (std::isnan(x)) return std::nullopt;
  if (rule == Rule::piecewise) return std::bit_cast<std::int64_t>(x + 0.0);
  return std::ranges::upper_bound(edges, x) - edges.begin();
}

void scale_numbers(std::span<const NumberEncoding> encodings, std::span<const double> numbers,
                   std::span<float> scaled) {
  float* next = scaled.data();
  for (std::size_t i = 0; i < encodings.size(); ++i) {
    const NumberEncoding& encoding = encodings[i];
    const double x = numbers[i];
    if (encoding.rule == NumberEncoding::Rule::log1p) {
      *next++ = tabulated<log1p_of>(x > 0 ? x : 0);
    } else if (encoding.rule == NumberEncoding::Rule::minmax) {
      const double width = encoding.max > encoding.min ? encoding.max - encoding.min : 1;
      *next++ = std::isnan(x) ? 0.0F : static_cast<float>((x - encoding.min) / width);
    } else if (encoding.rule == NumberEncoding::Rule::piecewise) {
      next = write_pieces(encoding, std::isnan(x) ? encoding.median : x, next);
    }
  }
}

std::vector<double> quantile_edges(std::span<const double> sorted, std::size_t buckets,
                                   std::size_t fewest) {
  std::vector<std::size_t> runs;
  for (std::size_t i = 0; i < sorted.size(); ++i) {
    if (i == 0 || sorted[i] != sorted[i - 1]) runs.push_back(0);
    ++runs.back();
  }
  // A long run also ends the bucket before it, so the first try may make too many.
  double size = std::max(even_size(runs, sorted.size(), buckets), 1.0);
  std::vector<std::size_t> cuts = cut_runs(runs, sorted.size(), size, fewest);
  while (cuts.size() >= buckets) cuts = cut_runs(runs, sorted.size(), size *= 1.05, fewest);

  std::vector<double> edges(cuts.size());
  // Adding 0 turns -0, whose place among the zeros is a matter of chance, into 0.
  std::ranges::transform(cuts, edges.begin(), [&](std::size_t cut) { return sorted[cut] + 0.0; });
  return edges;
}

}  // namespace rondo::table
