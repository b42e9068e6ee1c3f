#include "gnn/graph/import/encoding_fit.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <set>

#include "core/text.hpp"
#include "io/toml.hpp"

namespace rondo::gnn {
namespace {

/// This many tokens of a category, or of a list or a text, get a feature of their own.
constexpr std::size_t kOwnCategories = 128;
constexpr std::size_t kOwnItems = 1024;
/// Up to the square of this many further categories share twice this many features.
constexpr std::size_t kLargestBase = 64;
constexpr std::size_t kMaxTokenBytes = 1024;

/// Returns how often a token or a gap must occur to get a feature. A rarer one would only help the
/// model to tell its few nodes apart.
std::size_t fewest_rows(std::size_t rows) { return std::clamp<std::size_t>(rows / 100, 2, 10); }

/// Calls `visit(cell)` for each sampled cell, and notes the row in a `BadCell`.
template <class Visit>
void for_each_cell(const ColumnEvidence& evidence, const Visit& visit) {
  for (std::size_t row = 0; row < evidence.rows; ++row) {
    try {
      visit(evidence.sample[row]);
    } catch (BadCell& error) {
      error.row = row;
      throw;
    }
  }
}

/// The sampled values of each number of a cell, without the gaps, and the best counts known.
struct SampledNumbers {
  SampledNumbers(const ColumnEvidence& evidence, const Encoding& encoding)
      : values(encoding.size), counts(evidence.counts) {
    CellReader reader;
    NumberCounts sampled;
    std::vector<float> row;
    for_each_cell(evidence, [&](const Cell& cell) {
      row.clear();
      for (const double x : reader.numbers(encoding, cell)) {
        if (!std::isnan(x)) values[row.size()].push_back(x);
        row.push_back(static_cast<float>(x));
      }
      sampled.add(row);
    });
    for (std::size_t i = counts.size(); i < encoding.size; ++i) counts.push_back(sampled[i]);
  }

  std::vector<std::vector<double>> values;
  std::vector<NumberCounts::Of> counts;
};

template <class Measure>
double mean_of(const std::vector<double>& values, const Measure& measure) {
  double sum = 0;
  for (const double x : values) sum += measure(x);
  return values.empty() ? 0 : sum / double(values.size());
}

/// Whether a network can take a vector as it is. The bounds are wide, since the relative sizes of
/// an embedding's numbers carry meaning, and published results were had without scaling.
bool is_well_scaled(const SampledNumbers& numbers) {
  constexpr double largest_typical = 10;
  constexpr double largest_outlier = 1e4;
  constexpr double least_largest = 1.0 / 256;
  constexpr double least_relative_range = 1.0 / 64;
  const double largest =
      std::ranges::max(numbers.counts, {}, &NumberCounts::Of::magnitude).magnitude();
  if (largest > largest_outlier || (largest > 0 && largest < least_largest)) return false;
  const auto is_large = [](const std::vector<double>& values) {
    return mean_of(values, [](double x) { return std::abs(x); }) > largest_typical;
  };
  // In a short vector each number matters, while a long one may well have some dead ones.
  const auto is_drowned = [&](const NumberCounts::Of& counts) {
    const double range = counts.most - counts.least;
    return numbers.counts.size() <= kLeastBag && range > 0 &&
           range < least_relative_range * largest;
  };
  return std::ranges::none_of(numbers.values, is_large) &&
         std::ranges::none_of(numbers.counts, is_drowned);
}

/// Adds the fill and the scale of one number. `has_all_bounds` says that the counts cover all
/// nodes.
void add_scale(std::vector<double>& values, const NumberCounts::Of& counts, bool has_all_bounds,
               Encoding& encoding) {
  std::ranges::sort(values);
  // An outlier that the sample has missed must not come as a surprise.
  if (has_all_bounds && (values.empty() || counts.least < values.front()))
    values.insert(values.begin(), counts.least);
  if (has_all_bounds && counts.most > values.back()) values.push_back(counts.most);
  encoding.fills.push_back(values[values.size() / 2]);
  encoding.scales.push_back(Scale::fit(values, counts.is_sparse()));
}

std::string describe_gaps(const std::vector<NumberCounts::Of>& counts, Encoding& encoding) {
  const NumberCounts::Of worst = std::ranges::max(counts, {}, &NumberCounts::Of::gaps);
  encoding.marks_gaps = worst.gaps >= fewest_rows(worst.gaps + worst.filled);
  return worst.gaps == 0       ? ""
         : encoding.marks_gaps ? "; gaps are filled and marked"
                               : "; gaps are filled";
}

}  // namespace

bool stays_as_it_is(const NumberCounts::Of& counts, bool is_in_bag) {
  const double size = counts.magnitude();
  return counts.is_binary ||
         (counts.is_sparse() && (is_in_bag ? size <= 64 : size >= 0.5 && size <= 16));
}

std::string fit_numbers(const ColumnEvidence& evidence, Encoding& encoding) {
  SampledNumbers numbers(evidence, encoding);
  const bool is_vector = encoding.size > 1;
  const bool is_left = is_vector && is_well_scaled(numbers);
  for (std::size_t i = 0; i < encoding.size; ++i) {
    const NumberCounts::Of& counts = numbers.counts[i];
    if (is_left || stays_as_it_is(counts, evidence.is_in_bag || encoding.size > kLeastBag)) {
      encoding.fills.push_back(counts.is_sparse() ? 0
                                                  : mean_of(numbers.values[i], std::identity()));
      encoding.scales.emplace_back();
    } else {
      add_scale(numbers.values[i], counts, !evidence.counts.empty(), encoding);
    }
  }
  const std::string gaps = describe_gaps(numbers.counts, encoding);
  if (std::ranges::all_of(encoding.scales, &Scale::is_identity)) encoding.scales.clear();
  if (is_vector) {
    return fmt::format("a vector of {} numbers, {}{}", fmt::group_digits(encoding.size),
                       encoding.scales.empty() ? "left as it is" : "scaled one by one", gaps);
  }
  encoding.is_flag = numbers.counts.front().is_binary;
  if (encoding.is_flag) return "0 or 1" + gaps;
  if (encoding.scales.empty()) return "a sparse number, left as it is" + gaps;
  if (numbers.counts.front().is_sparse()) return "a sparse number, scaled" + gaps;
  return (encoding.scales.front().from.size() > 2 ? "a number, scaled by its quantiles"
                                                  : "a number, standardised") +
         gaps;
}

std::string fit_time(const ColumnEvidence& evidence, Encoding& encoding) {
  SampledNumbers numbers({evidence.sample, evidence.rows, {}, false}, encoding);
  std::vector<double>& seconds = numbers.values.front();
  if (seconds.empty()) seconds.push_back(0);
  const auto varies = [&](int (*part)(double)) {
    return std::ranges::any_of(seconds, [&](double x) { return part(x) != part(seconds.front()); });
  };
  encoding.has_hour = varies(table::hour_of);
  encoding.has_weekday = varies(table::weekday_of);
  std::ranges::sort(seconds);
  encoding.fills = {seconds[seconds.size() / 2]};
  encoding.scales = {Scale::fit(seconds, /*keeps_zero=*/false)};
  return fmt::format(
      "a time, scaled{}{}{}", encoding.has_hour ? ", with its hour" : "",
      encoding.has_weekday ? encoding.has_hour ? " and weekday" : ", with its weekday" : "",
      describe_gaps(numbers.counts, encoding));
}

std::string fit_codes(const ColumnEvidence& evidence, Encoding& encoding) {
  SampledNumbers numbers({evidence.sample, evidence.rows, {}, false},
                         {.kind = FeatureKind::numbers, .gap_words = encoding.gap_words});
  add_scale(numbers.values.front(), numbers.counts.front(), /*has_all_bounds=*/false, encoding);
  return ", and also a scaled number";
}

std::string fit_tokens(const ColumnEvidence& evidence, bool takes_rare, Encoding& encoding) {
  CellReader reader;
  std::map<std::string, std::size_t, std::less<>> rows_with;
  for_each_cell(evidence, [&](const Cell& cell) {
    const std::span<const std::string_view> tokens = reader.tokens(encoding, cell);
    for (const std::string_view token : std::set(tokens.begin(), tokens.end())) {
      const auto found = rows_with.find(token);
      ++(found != rows_with.end() ? found->second : rows_with[std::string(token)]);
    }
  });
  std::vector<std::pair<std::string_view, std::size_t>> frequent(rows_with.begin(),
                                                                 rows_with.end());
  std::erase_if(frequent, [&](const auto& entry) {
    return (!takes_rare && entry.second < fewest_rows(evidence.rows)) ||
           entry.first.size() > kMaxTokenBytes || !io::is_utf8(entry.first);
  });
  std::ranges::stable_sort(frequent, std::greater(),
                           [](const auto& entry) { return entry.second; });

  // The items of one list could not be told apart in shared features.
  const bool is_category = encoding.kind == FeatureKind::category;
  const std::size_t own = is_category ? kOwnCategories : kOwnItems;
  frequent.resize(std::min(frequent.size(), own + (is_category ? kLargestBase * kLargestBase : 0)));
  for (const auto& entry : frequent) encoding.tokens.emplace_back(entry.first);
  encoding.own_tokens = std::min(own, frequent.size());
  while (encoding.own_tokens + encoding.base * encoding.base < frequent.size()) ++encoding.base;

  const std::string_view what = is_category                          ? "a category"
                                : encoding.kind == FeatureKind::list ? "a list"
                                                                     : "text";
  const std::string tokens =
      count_of(frequent.size(), encoding.kind == FeatureKind::words ? "word" : "value");
  return fmt::format("{}, with {}{}", what, tokens,
                     frequent.size() < rows_with.size() ? " and rarer ones" : "");
}

}  // namespace rondo::gnn
