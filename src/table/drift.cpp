#include "table/drift.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <unordered_set>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "core/random.hpp"
#include "core/range.hpp"
#include "table/cells/times.hpp"

namespace rondo::table {
namespace {

constexpr std::size_t kStoredQuantiles = 33;
constexpr std::size_t kStoredTokens = 16;
/// It stands for an empty cell where values are sorted.
constexpr double kGap = -std::numeric_limits<double>::infinity();

// A few rows often belong together, as the candidates of one request do, so they show nothing. A
// change of the distribution takes more rows to show than a column that is lost or in another unit.
constexpr double kRowsForBreakage = 50;
constexpr double kRowsForShift = 200;
/// The least difference between two shares of the rows that is worth a warning.
constexpr double kLargeDifference = 0.25;

double share_of(std::size_t part, std::size_t whole) {
  return static_cast<double>(part) / static_cast<double>(std::max<std::size_t>(whole, 1));
}

/// Returns the Kolmogorov-Smirnov distance between two sorted samples.
double distance_between(std::span<const double> a, std::span<const double> b) {
  double distance = 0;
  for (const double x : a) {
    const auto gap = [&](const auto& bound) {
      return std::abs(share_of(bound(a, x) - a.begin(), a.size()) -
                      share_of(bound(b, x) - b.begin(), b.size()));
    };
    distance = std::max({distance, gap(std::ranges::lower_bound), gap(std::ranges::upper_bound)});
  }
  return distance;
}

/// Returns the length of each run of equal values, with its value.
std::vector<std::pair<std::size_t, double>> runs_in(std::span<const double> values) {
  std::vector<std::pair<std::size_t, double>> runs;
  for (const double x : values) {
    if (runs.empty() || runs.back().second != x) runs.emplace_back(0, x);
    ++runs.back().first;
  }
  return runs;
}

double unsteadiness_of(std::span<const double> values, std::span<const double> sorted) {
  const std::size_t stretches = std::min<std::size_t>(32, values.size() / 50);
  if (stretches < 2) return 0;
  double mean = 0;
  for (std::size_t i = 0; i < stretches; ++i) {
    const auto part = Range{0, values.size()}.share(i, stretches).of(values);
    std::vector<double> stretch(part.begin(), part.end());
    std::ranges::sort(stretch);
    // This is the mean distance of a random sample from its population.
    const double chance = 0.87 / std::sqrt(static_cast<double>(stretch.size()));
    mean += (distance_between(stretch, sorted) - chance) / static_cast<double>(stretches);
  }
  // A weekday goes through all its values within a stretch of a long log, but it comes in runs.
  double equal_by_chance = 0;
  for (const auto& run : runs_in(sorted)) {
    equal_by_chance += std::pow(share_of(run.first, sorted.size()), 2);
  }
  const double changes = share_of(runs_in(values).size(), values.size());
  const bool comes_in_runs = changes < 0.5 * (1 - equal_by_chance);
  return std::max(mean, comes_in_runs ? 1 - changes / (1 - equal_by_chance) : 0);
}

/// Sets what all kinds of column have. Replaces `values` with those that are not empty, sorted.
ColumnStatistics summarize(std::vector<double>& values) {
  const std::vector<double> in_order = values;
  std::ranges::sort(values);
  ColumnStatistics statistics{.rows = values.size()};
  statistics.unsteadiness = unsteadiness_of(in_order, values);
  statistics.empty_share = share_of(std::erase(values, kGap), statistics.rows);
  for (const auto& run : runs_in(values)) {
    statistics.top_share = std::max(statistics.top_share, share_of(run.first, values.size()));
  }
  return statistics;
}

double turnover_of(std::span<const std::uint64_t> hashes) {
  const std::size_t quarter = hashes.size() / 4;
  const auto share_unseen = [&](std::size_t stride, std::size_t first_tested) {
    std::unordered_set<std::uint64_t> seen;
    std::size_t unseen = 0;
    for (std::size_t i = 0; i < quarter; ++i) seen.insert(hashes[i * stride]);
    for (std::size_t i = 0; i < quarter; ++i) {
      unseen += seen.contains(hashes[first_tested + i * stride]) ? 0 : 1;
    }
    return share_of(unseen, quarter);
  };
  // Two quarters that are interleaved show what chance alone leaves unseen.
  const double by_chance = share_unseen(4, 2);
  return std::max(0.0, share_unseen(1, 3 * quarter) - by_chance) / std::max(1 - by_chance, 0.05);
}

/// Decides whether two summaries differ. Each test returns its finding, or empty text.
class DriftTests {
 public:
  DriftTests(const ColumnStatistics& before, const ColumnStatistics& now)
      : before_(before), now_(now) {}

  std::string emptiness() const {
    const double filled_before = 1 - before_.empty_share;
    const bool is_lost =
        now_.empty_share == 1 && filled_before * rows(now_) >= kRowsForBreakage / 2;
    const double change = std::abs(now_.empty_share - before_.empty_share);
    if (!is_lost && !is_large(change, rows)) return {};
    return fmt::format("is empty in {:.0f}% of the rows, against {:.0f}% in training",
                       100 * now_.empty_share, 100 * before_.empty_share);
  }

  std::string unknown_tokens() const {
    const double known_before = 1 - before_.unknown_share;
    const bool is_lost =
        now_.unknown_share > 0.995 && known_before > kLargeDifference && before_.turnover < 0.75;
    const double increase = now_.unknown_share - before_.unknown_share;
    const double chance = 1 / std::sqrt(rows(now_));
    if (!is_lost && increase < kLargeDifference + chance + before_.turnover) return {};
    return fmt::format(
        "has tokens that are unknown to the model in {:.0f}% of the rows, against {:.0f}% in "
        "training; check that it is spelled as it was then",
        100 * now_.unknown_share, 100 * before_.unknown_share);
  }

  std::string collapse() const {
    const bool has_collapsed = now_.top_share >= 0.99 && before_.top_share <= 0.95 &&
                               filled(now_) * (1 - before_.top_share) >= kRowsForBreakage;
    if (!has_collapsed || filled(now_) < kRowsForShift || before_.unsteadiness > 0.1) return {};
    return fmt::format(
        "has the same value in {:.0f}% of its cells, where none had more than {:.0f}% in training",
        100 * now_.top_share, std::ceil(100 * before_.top_share));
  }

  std::string lost_time_of_day() const {
    const bool is_lost = now_.midnight_share == 1 && before_.midnight_share < 0.5;
    if (!is_lost || std::min(filled(now_), filled(before_)) < kRowsForBreakage) return {};
    return "has only dates, but had times of day in training";
  }

  std::string scale() const {
    if (before_.quantiles.empty() || nonzero(now_) < kRowsForBreakage) return {};
    if (now_.quantiles.front() == now_.quantiles.back()) return {};  // One value shows no unit.
    const double ratio = usual_size(now_) / usual_size(before_);
    const double factor = std::max(ratio, 1 / ratio);
    // Even a column that rises with the rows does not jump so far.
    const bool has_jumped = factor >= 50 && distance() > 0.9;
    if (!has_jumped && (factor < 3 || !is_large(distance(), nonzero))) return {};
    return fmt::format("has values about {:g} times {} than in training{}; check its unit",
                       rounded(factor, 2), ratio > 1 ? "larger" : "smaller", medians());
  }

  std::string shift() const {
    if (filled(now_) < kRowsForShift) return {};
    if (is_large(std::abs(now_.zero_share - before_.zero_share), filled)) {
      return fmt::format("is 0 in {:.0f}% of its cells, against {:.0f}% in training",
                         100 * now_.zero_share, 100 * before_.zero_share);
    }
    if (nonzero(now_) >= kRowsForShift && is_large(distance(), nonzero)) {
      if (now_.is_vector) return "has other values than in training";
      return fmt::format(
          "has shifted: its middle half lies from {:g} to {:g}, against {:g} to {:g} in training",
          quantile(now_, 0.25), quantile(now_, 0.75), quantile(before_, 0.25),
          quantile(before_, 0.75));
    }
    for (const auto* tokens : {&now_.frequent, &before_.frequent}) {
      for (const auto& token : *tokens) {
        const double share = frequency(now_, token.first);
        const double earlier = frequency(before_, token.first);
        if (!is_large(std::abs(share - earlier) - before_.turnover, filled)) continue;
        return fmt::format(
            "has shifted: one of its tokens is in {:.0f}% of the cells, against {:.0f}% in "
            "training",
            100 * share, 100 * earlier);
      }
    }
    return {};
  }

 private:
  static double rows(const ColumnStatistics& s) { return static_cast<double>(s.rows); }
  static double filled(const ColumnStatistics& s) { return rows(s) * (1 - s.empty_share); }
  static double nonzero(const ColumnStatistics& s) {
    return s.quantiles.empty() ? 0 : filled(s) * (1 - s.zero_share);
  }
  static double frequency(const ColumnStatistics& s, std::uint64_t token) {
    return s.frequent.contains(token) ? s.frequent.at(token) : 0;
  }
  static double rounded(double x, int digits) {
    if (x == 0) return 0;
    const double unit = std::pow(10, std::floor(std::log10(std::abs(x))) + 1 - digits);
    return std::round(x / unit) * unit;
  }
  static double quantile(const ColumnStatistics& s, double share) {
    const auto last = static_cast<double>(s.quantiles.size() - 1);
    return rounded(s.quantiles[static_cast<std::size_t>(share * last)], 4);
  }
  static double usual_size(const ColumnStatistics& s) {
    std::vector<double> sizes = s.quantiles;
    for (double& size : sizes) size = std::abs(size);
    std::ranges::sort(sizes);
    return sizes[sizes.size() / 2];
  }

  double distance() const { return distance_between(now_.quantiles, before_.quantiles); }
  std::string medians() const {
    if (now_.is_vector) return {};
    return fmt::format(" (a median of {:g}, against {:g})", quantile(now_, 0.5),
                       quantile(before_, 0.5));
  }
  /// `count` gives the number of cells on which the compared shares rest.
  bool is_large(double difference, double (*count)(const ColumnStatistics&)) const {
    if (count(before_) == 0 || count(now_) == 0) return false;
    const double chance = 1.5 * std::sqrt(1 / count(before_) + 1 / count(now_));
    return difference > kLargeDifference + chance + 2 * before_.unsteadiness;
  }

  const ColumnStatistics& before_;
  const ColumnStatistics& now_;
};

}  // namespace

ColumnStatistics ColumnStatistics::of_numbers(std::span<const double> values) {
  std::vector<double> numbers(values.size());
  // Rounding makes a number equal to itself from a file that stores it in 32 bits.
  std::ranges::transform(values, numbers.begin(), [](double x) {
    constexpr double most = std::numeric_limits<float>::max();
    return std::isnan(x) ? kGap : static_cast<float>(std::clamp(x, -most, most));
  });
  ColumnStatistics statistics = summarize(numbers);
  const std::size_t filled = numbers.size();
  statistics.zero_share = share_of(std::erase(numbers, 0.0), filled);
  for (std::size_t i = 0; i < kStoredQuantiles && !numbers.empty(); ++i) {
    statistics.quantiles.push_back(numbers[(2 * i + 1) * numbers.size() / (2 * kStoredQuantiles)]);
  }
  return statistics;
}

ColumnStatistics ColumnStatistics::of_times(std::span<const double> values) {
  std::vector<double> presence(values.size());
  std::ranges::transform(values, presence.begin(),
                         [](double x) { return std::isnan(x) ? kGap : 1; });
  ColumnStatistics statistics = summarize(presence);
  const auto is_midnight = [](double x) { return std::fmod(x, kSecondsPerDay) == 0; };
  statistics.midnight_share = share_of(std::ranges::count_if(values, is_midnight), presence.size());
  return statistics;
}

ColumnStatistics ColumnStatistics::of_vectors(std::span<const double> summaries) {
  ColumnStatistics statistics = of_numbers(summaries);
  statistics.is_vector = true;
  return statistics;
}

ColumnStatistics ColumnStatistics::of_tokens(std::span<const std::uint64_t> hashes) {
  // A token goes by the top 32 bits of its hash, which a double holds exactly.
  std::vector<double> tokens(hashes.size());
  std::ranges::transform(hashes, tokens.begin(), [](std::uint64_t hash) {
    return hash == 0 ? kGap : static_cast<double>(hash >> 32U);
  });
  ColumnStatistics statistics = summarize(tokens);
  statistics.turnover = turnover_of(hashes);
  auto runs = runs_in(tokens);
  std::ranges::sort(runs, std::greater());
  runs.resize(std::min(runs.size(), kStoredTokens));
  for (const auto& [count, token] : runs) {
    const double share = share_of(count, tokens.size());
    if (share >= 0.02) statistics.frequent[static_cast<std::uint64_t>(token)] = share;
  }
  return statistics;
}

ColumnStatistics ColumnStatistics::from_json(const io::Json& json) {
  ColumnStatistics statistics;
  json.at("rows").get_to(statistics.rows);
  json.at("empty_share").get_to(statistics.empty_share);
  json.at("unknown_share").get_to(statistics.unknown_share);
  json.at("top_share").get_to(statistics.top_share);
  json.at("zero_share").get_to(statistics.zero_share);
  statistics.midnight_share = json.value("midnight_share", 0.0);
  json.at("quantiles").get_to(statistics.quantiles);
  json.at("frequent").get_to(statistics.frequent);
  json.at("is_vector").get_to(statistics.is_vector);
  json.at("unsteadiness").get_to(statistics.unsteadiness);
  json.at("turnover").get_to(statistics.turnover);
  return statistics;
}

io::Json ColumnStatistics::to_json() const {
  io::Json json{
      {"rows", rows},           {"empty_share", empty_share}, {"unknown_share", unknown_share},
      {"top_share", top_share}, {"zero_share", zero_share},   {"quantiles", quantiles},
      {"frequent", frequent},   {"is_vector", is_vector},     {"unsteadiness", unsteadiness},
      {"turnover", turnover}};
  if (midnight_share > 0) json["midnight_share"] = midnight_share;
  return json;
}

double vector_summary(std::span<const float> values) {
  // Equal weights would give every vector of probabilities the same sum.
  const Random weights(0);
  double sum = 0;
  bool has_value = false;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (std::isnan(values[i])) continue;
    sum += double{values[i]} * weights.uniform(i);
    has_value = true;
  }
  return has_value ? sum : std::numeric_limits<double>::quiet_NaN();
}

std::string describe_drift(const ColumnStatistics& training, const ColumnStatistics& now) {
  if (static_cast<double>(now.rows) < kRowsForBreakage) return {};
  const DriftTests tests(training, now);
  if (training.rows == 0) return tests.unknown_tokens();
  for (const auto test :
       {&DriftTests::emptiness, &DriftTests::unknown_tokens, &DriftTests::collapse,
        &DriftTests::lost_time_of_day, &DriftTests::scale, &DriftTests::shift}) {
    if (std::string finding = (tests.*test)(); !finding.empty()) return finding;
  }
  return {};
}

}  // namespace rondo::table
