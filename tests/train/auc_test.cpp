#include "rondo/train/auc.hpp"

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

  double by_all_pairs(Range range) const {
    double right = 0;
    double pairs = 0;
    for (std::size_t i = range.begin; i < range.end; ++i) {
      for (std::size_t j = range.begin; j < range.end; ++j) {
        if (labels[i] <= labels[j]) continue;
        pairs += 1;
        right += probabilities[i] == probabilities[j] ? 0.5
                                                      : double(probabilities[i] > probabilities[j]);
      }
    }
    return right / pairs;
  }

  std::span<const float> my_probabilities(Range range) const { return mine(range, probabilities); }
  std::span<const float> my_labels(Range range) const { return mine(range, labels); }

  static std::span<const float> mine(Range range, const std::vector<float>& values) {
    return range.share(world().rank(), world().size()).of(std::span(values));
  }

  std::vector<float> probabilities;
  std::vector<float> labels;
};

}  // namespace

TEST_CASE("the exact AUC counts every pair over all ranks, and a tie as half", "[train]") {
  const std::size_t levels = GENERATE(1, 7, 1'000'000);
  const Scores scores(1500, levels);
  train::ExactAuc auc;
  auc.add(scores.my_probabilities({0, 1500}), scores.my_labels({0, 1500}));
  const double area = std::move(auc).finish(world());
  CHECK(std::abs(area - scores.by_all_pairs({0, 1500})) < 1e-12);
}

TEST_CASE("one class has no AUC", "[train]") {
  train::ExactAuc auc;
  if (world().is_root()) auc.add(std::vector{0.1F, 0.7F}, std::vector{1.0F, 1.0F});
  const double area = std::move(auc).finish(world());
  CHECK(std::isnan(area));
}

TEST_CASE("the running AUC covers all steps or the last 20, across a checkpoint", "[train]") {
  constexpr std::size_t batch = 40;
  const Scores scores(30 * batch, 50);
  train::RunningAuc auc;
  for (std::size_t step = 0; step < 30; ++step) {
    const Range rows{step * batch, (step + 1) * batch};
    auc.add_step(scores.my_probabilities(rows), scores.my_labels(rows));
    if (step != 24) continue;
    MemoryArrays arrays;
    auc.save(world(), arrays);
    auc = {};
    auc.load(world(), arrays);
  }
  CHECK(std::abs(auc.overall(world()) - scores.by_all_pairs({0, 30 * batch})) < 1e-12);
  CHECK(std::abs(auc.recent(world()) - scores.by_all_pairs({10 * batch, 30 * batch})) < 1e-12);
}

}  // namespace rondo::test
