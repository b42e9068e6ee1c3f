// The part of `TransformFitter` that fits one transform to the rows of several sites. TokenCounter
// does the same for the vocabularies.
#include <array>
#include <cmath>

#include <nlohmann/json.hpp>

#include "ctr/data/sketch.hpp"
#include "ctr/data/transform_fitter.hpp"

namespace rondo::ctr {
namespace {

// The sketches of all sites together have about this many points for a column, and for a place in a
// vector.
constexpr std::size_t kColumnPoints = 4096;
constexpr std::size_t kVectorPoints = 128;

/// What a site tells the others of its rows, besides the tokens.
struct SiteSummary {
  static auto fields(auto& self) { return std::tie(self.rows, self.extremes, self.sketches); }

  std::size_t rows = 0;
  std::vector<double> extremes{};  ///< It has the least and the most of each column.
  std::vector<Sketch> sketches{};
};

}  // namespace

void TransformFitter::add_other_sites(const comm::Sites& sites) {
  // Returns how many rows each value of a sample stands for.
  const auto weight_in = [&](std::size_t sample_rows) {
    return static_cast<double>(rows_) /
           static_cast<double>(std::max<std::size_t>(std::min(sample_rows, rows_), 1));
  };
  constexpr std::array ranges{&Seen::numbers, &Seen::bag_lengths, &Seen::labels};
  Seen& first = seen_.front();
  SiteSummary own{rows_};
  for (const auto member : ranges) {
    for (std::size_t i = 0; i < (first.*member).size(); ++i) {
      const Extremes range = merged(member, i);
      own.extremes.insert(own.extremes.end(), {range.least, range.most});
    }
  }
  const std::size_t points = ceil_div(kColumnPoints, sites.count());
  for (std::size_t i = 0; i < first.quantile_samples.size(); ++i)
    own.sketches.push_back(
        Sketch::of(merged(&Seen::quantile_samples, i), weight_in(quantile_rows_), points));
  for (std::size_t i = 0; i < first.label_samples.size(); ++i) {
    // The labels of classes must stay exact.
    const std::size_t classes = plan_.schema.labels[i].classes.all().size();
    own.sketches.push_back(Sketch::of(merged(&Seen::label_samples, i), weight_in(kQuantileRows),
                                      std::max(points, classes)));
  }
  for (std::size_t i = 0; i < first.vector_samples.size(); ++i) {
    const std::vector<float> sample = merged(&Seen::vector_samples, i);
    const std::size_t length = plan_.schema.vectors[i].length;
    for (std::size_t place = 0; place < length; ++place)
      own.sketches.push_back(
          Sketch::of(values_at(sample, place, length), weight_in(vector_rows_),
                     ceil_div(kVectorPoints, std::min<std::size_t>(sites.count(), 4))));
  }

  const std::vector<SiteSummary> all =
      sites.gather({.name = "the columns' values", .is_needed_on_resume = false}, own);
  std::vector<Sketch> sketches(own.sketches.size());
  rows_ = 0;
  for (const SiteSummary& site : all) {
    wire::require_well_formed(site.extremes.size() == own.extremes.size() &&
                              site.sketches.size() == sketches.size());
    rows_ += site.rows;
    for (std::size_t i = 0; i < sketches.size(); ++i) sketches[i].add(site.sketches[i]);
    auto next = site.extremes.begin();
    for (const auto member : ranges) {
      for (Extremes& range : first.*member) {
        range = {std::min(range.least, next[0]), std::max(range.most, next[1])};
        next += 2;
      }
    }
  }

  // The first rank alone gets the stand-ins, since `merged` joins the samples of all ranks.
  auto sketch = sketches.begin();
  const auto next_sample = [&](std::size_t sample_rows, bool shows_missing) {
    const std::size_t size = comm_.is_root() ? std::min(sample_rows, rows_) : 0;
    std::vector<double> sample = (sketch++)->sample(weight_in(sample_rows), size);
    if (shows_missing) sample.resize(size, std::nan(""));
    return sample;
  };
  for (std::vector<double>& sample : first.quantile_samples)
    sample = next_sample(quantile_rows_, false);
  for (std::vector<double>& sample : first.label_samples) sample = next_sample(kQuantileRows, true);
  for (std::size_t i = 0; i < first.vector_samples.size(); ++i) {
    const std::size_t length = plan_.schema.vectors[i].length;
    for (std::size_t place = 0; place < length; ++place) {
      const std::vector<double> values = next_sample(vector_rows_, true);
      first.vector_samples[i].resize(values.size() * length);
      for (std::size_t row = 0; row < values.size(); ++row)
        first.vector_samples[i][row * length + place] = static_cast<float>(values[row]);
    }
  }
}

table::StatisticsByColumn TransformFitter::common_statistics(const comm::Sites& sites,
                                                             const table::StatisticsByColumn& own) {
  using table::ColumnStatistics;
  comm::Terms texts;
  for (const auto& [name, statistics] : own) texts[name] = statistics.to_json().dump();
  const std::vector<comm::Terms> all =
      sites.gather({.name = "the columns' statistics", .is_needed_on_resume = false}, texts);
  table::StatisticsByColumn common;
  for (const auto& column : own) {
    std::vector<ColumnStatistics> by_site(all.size());
    std::ranges::transform(all, by_site.begin(), [&](const comm::Terms& site) {
      return ColumnStatistics::from_json(io::Json::parse(site.at(column.first)));
    });
    const ColumnStatistics& fullest =
        *std::ranges::max_element(by_site, {}, &ColumnStatistics::rows);
    const auto is_alike = [&](const ColumnStatistics& other) {
      return table::describe_drift(fullest, other).empty();
    };
    if (std::ranges::all_of(by_site, is_alike)) common[column.first] = fullest;
  }
  return common;
}

}  // namespace rondo::ctr
