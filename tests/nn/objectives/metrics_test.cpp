// Compares the distributed metrics with naive computations over all examples.
#include <array>
#include <cmath>

#include "nn/objectives/metrics/auc.hpp"
#include "nn/objectives/metrics/calibration.hpp"
#include "nn/objectives/metrics/group_auc.hpp"
#include "support/catch.hpp"
#include "support/helpers.hpp"
#include "support/memory_arrays.hpp"
#include "support/world.hpp"

namespace rondo::test {
namespace {

struct Scores {
  Scores(std::size_t size, std::size_t levels) {
    Dice dice(size);
    for (std::size_t i = 0; i < size; ++i) {
      probabilities.push_back(float(dice.below(levels + 1)) / float(levels));
      labels.push_back(dice.chance(0.2F + 0.5F * probabilities.back()) ? 1 : 0);
    }
  }

  /// Gives each example a weight from 0 to 1.75.
  void draw_weights() {
    Dice dice(1);
    for (std::size_t i = 0; i < labels.size(); ++i) weights.push_back(float(dice.below(8)) / 4);
  }
  double weight_of(std::size_t i) const { return weights.empty() ? 1 : weights[i]; }

  double by_all_pairs(Range range) const {
    double right = 0;
    double pairs = 0;
    for (std::size_t i = range.begin; i < range.end; ++i) {
      for (std::size_t j = range.begin; j < range.end; ++j) {
        if (labels[i] <= labels[j]) continue;
        const bool is_tie = probabilities[i] == probabilities[j];
        pairs += weight_of(i) * weight_of(j);
        right += weight_of(i) * weight_of(j) *
                 (is_tie ? 0.5 : double(probabilities[i] > probabilities[j]));
      }
    }
    return right / pairs;
  }

  double average_precision() const {
    double sum = 0;
    double positives = 0;
    for (std::size_t i = 0; i < labels.size(); ++i) {
      if (labels[i] == 0 || weight_of(i) == 0) continue;
      double hits = 0;
      double named = 0;
      for (std::size_t j = 0; j < labels.size(); ++j) {
        if (probabilities[j] < probabilities[i]) continue;
        named += weight_of(j);
        hits += weight_of(j) * labels[j];
      }
      sum += weight_of(i) * hits / named;
      positives += weight_of(i);
    }
    return sum / positives;
  }

  nn::RocPoint roc_at(float threshold) const {
    std::array<double, 2> all{};
    std::array<double, 2> above{};
    for (std::size_t i = 0; i < labels.size(); ++i) {
      all[labels[i] > 0 ? 1 : 0] += weight_of(i);
      if (probabilities[i] > threshold) above[labels[i] > 0 ? 1 : 0] += weight_of(i);
    }
    return {above[0] / all[0], above[1] / all[1]};
  }

  std::span<const float> my_probabilities(Range range) const { return mine(range, probabilities); }
  std::span<const float> my_labels(Range range) const { return mine(range, labels); }

  std::span<const float> my_weights(Range range) const { return mine(range, weights); }

  template <class T>
  static std::span<const T> mine(Range range, const std::vector<T>& values) {
    if (values.empty()) return {};
    return range.share(world().rank(), world().size()).of(std::span(values));
  }

  std::vector<float> probabilities;
  std::vector<float> labels;
  std::vector<float> weights;
};

}  // namespace

TEST_CASE("the exact AUC counts every pair over all ranks, and a tie as half", "[train]") {
  const std::size_t levels = GENERATE(1, 7, 1'000'000);
  const Range all{0, 1500};
  Scores scores(all.size(), levels);
  if (GENERATE(false, true)) scores.draw_weights();
  nn::ExactAuc auc;
  auc.add(scores.my_probabilities(all), scores.my_labels(all), scores.my_weights(all));
  const auto [area, average_precision, roc] = std::move(auc).finish(world());
  CHECK(std::abs(area - scores.by_all_pairs(all)) < 1e-12);
  CHECK(std::abs(average_precision - scores.average_precision()) < 1e-12);

  std::vector<nn::RocPoint> exact{{1, 1}};
  for (const float threshold : scores.probabilities) exact.push_back(scores.roc_at(threshold));
  double under_points = 0;
  for (std::size_t i = 1; i < roc.size(); ++i) {
    const auto [x, y] = roc[i];
    const auto is_here = [x = x, y = y](nn::RocPoint point) {
      return std::hypot(point.false_positive_rate - x, point.true_positive_rate - y) < 1e-12;
    };
    CHECK(std::ranges::any_of(exact, is_here));
    under_points += (x - roc[i - 1].false_positive_rate) * (y + roc[i - 1].true_positive_rate) / 2;
  }
  CHECK(roc.size() <= 102);
  CHECK(std::abs(under_points - area) < 2e-3);
}

TEST_CASE("the AUCs of many classes are close to the exact ones", "[train]") {
  const Range all{0, 1500};
  const Scores scores(all.size(), 1'000'000);
  nn::OneVsRestAucs aucs(3);
  for (std::size_t i = 0; i < scores.my_labels(all).size(); ++i) {
    const float probability = scores.my_probabilities(all)[i];
    const float label = scores.my_labels(all)[i];
    aucs.add(std::vector{probability, 1 - probability, 0.0F}, std::vector{label, label, 0.0F});
  }
  const std::vector<double> areas = std::move(aucs).finish(world());
  CHECK(std::abs(areas[0] - scores.by_all_pairs(all)) < 1e-3);
  CHECK(std::abs(areas[1] - (1 - scores.by_all_pairs(all))) < 1e-3);
  CHECK(std::isnan(areas[2]));
}

TEST_CASE("weights count even if some rank has no example", "[train]") {
  nn::ExactAuc auc;
  if (world().is_root()) {
    auc.add(std::vector{0.1F, 0.5F, 0.9F}, std::vector{0.0F, 1.0F, 0.0F},
            std::vector{3.0F, 1.0F, 1.0F});
  }
  const double area = std::move(auc).finish(world()).auc;
  CHECK(area == 0.75);
}

TEST_CASE("the AUC by group is exact for small groups, and for one that spans the ranks",
          "[train]") {
  const Range all{0, 1500};
  Scores scores(all.size(), GENERATE(3, 1'000'000));
  if (GENERATE(false, true)) scores.draw_weights();
  std::vector<std::uint64_t> groups;
  std::size_t count = 0;
  std::size_t scored = 0;
  double sum = 0;
  double weight = 0;
  for (; groups.size() < all.size(); ++count) {
    const std::size_t size = count == 50 ? 1000 : 1 + count % 7;
    const Range rows = all.intersection({groups.size(), groups.size() + size});
    groups.resize(rows.end, count * 0x9E3779B97F4A7C15);
    const double area = scores.by_all_pairs(rows);
    if (std::isnan(area)) continue;
    ++scored;
    for (std::size_t i = rows.begin; i < rows.end; ++i) {
      sum += scores.weight_of(i) * area;
      weight += scores.weight_of(i);
    }
  }
  nn::GroupAuc auc;
  auc.add(Scores::mine(all, groups), scores.my_probabilities(all), scores.my_labels(all),
          scores.my_weights(all));
  const nn::GroupAuc::Result result = std::move(auc).finish(world());
  CHECK(std::abs(result.auc - sum / weight) < 1e-12);
  CHECK(result.groups == count);
  CHECK(result.scored_groups == scored);
}

TEST_CASE("calibration compares the two rates in each bin, by weight", "[train]") {
  const Range all{0, 4};
  Scores scores(0, 1);
  scores.probabilities = {0, 0.5, 0.5625, 1};
  scores.labels = {0, 1, 0, 1};
  scores.weights = {2, 3, 1, 2};
  nn::CalibrationSums sums;
  sums.add(scores.my_probabilities(all), scores.my_labels(all), scores.my_weights(all));
  const nn::Calibration calibration = sums.finish(world());
  REQUIRE(calibration.bins.size() == 3);
  const nn::CalibrationBin middle = calibration.bins[1];
  CHECK(std::vector{middle.from, middle.to, middle.weight, middle.predicted, middle.observed} ==
        std::vector{0.5, 0.6, 4.0, 2.0625 / 4, 0.75});
  CHECK(calibration.bins[2].to == 1);
  CHECK(calibration.ratio() == 4.0625 / 5);
  CHECK(calibration.error == (3 - 2.0625) / 8);
}

TEST_CASE("one class has no AUC", "[train]") {
  nn::ExactAuc auc;
  if (world().is_root()) auc.add(std::vector{0.1F, 0.7F}, std::vector{1.0F, 1.0F});
  const double area = std::move(auc).finish(world()).auc;
  CHECK(std::isnan(area));
}

TEST_CASE("the running AUC covers all steps or the last 20, across a checkpoint", "[train]") {
  constexpr std::size_t batch = 40;
  const Scores scores(30 * batch, 50);
  nn::RunningAuc auc;
  for (std::size_t step = 0; step < 30; ++step) {
    const Range rows{step * batch, (step + 1) * batch};
    auc.add_step(scores.my_probabilities(rows), scores.my_labels(rows));
    if (step != 24) continue;
    MemoryArrays arrays;
    auc.save(world(), arrays, "auc/");
    auc = {};
    auc.load(world(), arrays, "auc/");
  }
  CHECK(std::abs(auc.overall(world()) - scores.by_all_pairs({0, 30 * batch})) < 1e-12);
  CHECK(std::abs(auc.recent(world()) - scores.by_all_pairs({10 * batch, 30 * batch})) < 1e-12);
}

}  // namespace rondo::test
