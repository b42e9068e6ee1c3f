// Tests which pass is kept, and when patience runs out, on given validation results.
#include "train/best_pass.hpp"

#include "support/catch.hpp"

namespace rondo::test {
namespace {

struct Pass {
  double score;
  double loss;
};

/// Returns the progress after these passes, where a constant prediction has a loss of 0.5.
train::Progress after(const std::vector<Pass>& passes) {
  train::Progress progress;
  for (const Pass& pass : passes) {
    nn::Evaluation result;
    result.metric = "auc";
    result.scores = {{"auc", pass.score}};
    result.loss = pass.loss;
    result.constant_loss = 0.5;
    ++progress.step;
    train::record_pass(result, train::beats_best_pass(result, progress), false, progress);
  }
  return progress;
}

}  // namespace

TEST_CASE("a lucky pass that has learnt nothing gives way to one with a lower loss", "[train]") {
  CHECK(after({{0.9, 0.7}, {0.6, 0.6}, {0.5, 0.45}, {0.4, 0.4}}).best_step == 3);
}

TEST_CASE("the wavering loss of an overfitted model does not replace its best pass", "[train]") {
  const train::Progress progress =
      after({{0.8, 0.3}, {0.9, 0.9}, {0.85, 0.8}, {0.86, 1.2}, {0.83, 1.1}});
  CHECK(progress.best_step == 2);
  CHECK(progress.passes_since_best == 3);
}

}  // namespace rondo::test
