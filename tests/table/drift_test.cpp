// Checks that a changed column is noticed, and that an honest one is not.
#include "table/drift.hpp"

#include <cmath>
#include <functional>
#include <limits>

#include <nlohmann/json.hpp>

#include "core/random.hpp"
#include "support/catch.hpp"

namespace rondo::test {
namespace {

using table::ColumnStatistics;
using ValueInRow = std::function<double(int)>;

constexpr int kTrainingRows = 4000;

/// Compares the first rows of one column, as stored, with the later rows of another.
std::string drift_between(const ValueInRow& before, const ValueInRow& now, int rows = 1000,
                          bool are_tokens = false) {
  const auto summarize = [&](const ValueInRow& value_in, int first, int count) {
    std::vector<double> values;
    std::vector<std::uint64_t> hashes;
    for (int row = first; row < first + count; ++row) {
      values.push_back(value_in(row));
      if (are_tokens) hashes.push_back(Random(0).bits(static_cast<std::uint64_t>(values.back())));
    }
    return are_tokens ? ColumnStatistics::of_tokens(hashes) : ColumnStatistics::of_numbers(values);
  };
  return describe_drift(ColumnStatistics::from_json(summarize(before, 0, kTrainingRows).to_json()),
                        summarize(now, kTrainingRows, rows));
}

double chance_in(int row) { return Random(1).uniform(row); }
double price_in(int row) { return std::exp(3 * chance_in(row)); }

}  // namespace

TEST_CASE("drift says what has changed in a numeric column", "[clicks]") {
  const auto sparse = [](int row) { return Random(2).uniform(row) < 0.1 ? price_in(row) : 0; };
  CHECK_THAT(drift_between(price_in, [](int) { return std::numeric_limits<double>::quiet_NaN(); }),
             says("is empty in 100% of the rows, against 0%"));
  CHECK_THAT(drift_between(price_in, [](int row) { return 100 * price_in(row); }),
             says("times larger"));
  CHECK_THAT(drift_between(sparse, [&](int row) { return sparse(row) / 100; }),
             says("times smaller"));
  CHECK_THAT(drift_between(price_in, [](int row) { return price_in(row) + 4; }),
             says("has shifted"));
  CHECK_THAT(drift_between(sparse, [](int) { return 0; }), says("the same value in 100%"));
  CHECK_THAT(drift_between([](int row) { return row; }, [](int row) { return 1000 * row; }),
             says("times larger"));
}

TEST_CASE("drift notices tokens that are unknown or in other shares", "[clicks]") {
  const auto city = [](int row) { return std::floor(10 * chance_in(row)); };
  CHECK(drift_between(city, city, 1000, true).empty());
  CHECK_THAT(drift_between(
                 city, [&](int row) { return std::min(city(row), 3.0); }, 1000, true),
             says("one of its tokens is in"));

  const ColumnStatistics now{.rows = 1000, .unknown_share = 0.6};
  CHECK_THAT(describe_drift({.rows = 1000, .unknown_share = 0.1}, now),
             says("in 60% of the rows, against 10%"));
  // These ids last for 400 rows each, so new ones are to be expected.
  std::vector<std::uint64_t> campaigns(kTrainingRows);
  for (int row = 0; row < kTrainingRows; ++row)
    campaigns[row] = Random(0).bits((row + Random(1).below(row, 400)) / 10);
  ColumnStatistics later = ColumnStatistics::of_tokens(campaigns);
  later.unknown_share = 0.9;
  CHECK(describe_drift(ColumnStatistics::of_tokens(campaigns), later).empty());
}

TEST_CASE("drift notices times that were cut to dates", "[clicks]") {
  const auto times = [](int first, double step) {
    std::vector<double> seconds(500);
    for (int i = 0; i < 500; ++i) seconds[i] = step * std::floor((first + i) * 4001 / step);
    return ColumnStatistics::from_json(ColumnStatistics::of_times(seconds).to_json());
  };
  CHECK_THAT(describe_drift(times(0, 1), times(500, 86'400)), says("has only dates"));
  CHECK(describe_drift(times(0, 1), times(500, 3600)).empty());
  CHECK(describe_drift(times(0, 86'400), times(500, 86'400)).empty());
}

TEST_CASE("honest later rows and small files are no drift", "[clicks]") {
  const std::vector<ValueInRow> columns{
      price_in, [](int row) { return row; }, [](int row) { return row / 7 % 24; },
      [](int row) { return price_in(row) * (1 + row / 10'000.0); },
      [](int row) { return row / 40 % 7 > 4 ? 1 : 0; }};
  for (const ValueInRow& column : columns) {
    for (const int rows : {1, 30, 60, 200, 2000})
      CHECK(drift_between(column, column, rows).empty());
  }
  CHECK(drift_between(
            price_in, [](int) { return 500; }, 100)
            .empty());
}

}  // namespace rondo::test
