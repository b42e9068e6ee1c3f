// Checks each objective's loss, gradient and printing, and the pooling of several targets.
#include <cmath>

#include "nn/objectives/evaluator.hpp"
#include "support/catch.hpp"
#include "support/helpers.hpp"

namespace rondo::test {
namespace {

using Doubles = std::vector<double>;

const nn::Target kColours{"colour", "rows",      {"red", "green", "blue"},
                          {},       /*mean=*/10, /*deviation=*/4};

double logistic_loss(double logit, double label) {
  return std::log1p(std::exp(label > 0 ? -logit : logit));
}

/// An objective, some labels, and a naive form of its loss for one example.
struct ObjectiveCase {
  std::string name;
  std::vector<float> labels;
  std::vector<float> weights;
  std::function<double(const double* logits, const float* label)> loss;
  float largest_logit = 200;
};

std::vector<ObjectiveCase> objective_cases() {
  const auto binary = [](const double* z, const float* y) { return logistic_loss(*z, *y); };
  const auto multiclass = [](const double* z, const float* y) {
    return std::log(std::exp(z[0]) + std::exp(z[1]) + std::exp(z[2])) - z[static_cast<int>(*y)];
  };
  const auto multilabel = [](const double* z, const float* y) {
    return (logistic_loss(z[0], y[0]) + logistic_loss(z[1], y[1]) + logistic_loss(z[2], y[2])) / 3;
  };
  const auto soft = [](const double* z, const float* y) {
    return *y * logistic_loss(*z, 1) + (1 - *y) * logistic_loss(*z, 0);
  };
  const auto regression = [](const double* z, const float* y) {
    const double error = std::abs(*z - (*y - 10) / 4);
    return error <= 20 ? error * error / 2 : 20 * (error - 10);
  };
  // This is half of scikit-learn's `mean_tweedie_deviance` with the power 1.5.
  const auto tweedie = [](const double* z, const float* y) {
    const double label = *y / 10.0;
    return -4 * std::sqrt(label) + 2 * label * std::exp(-*z / 2) + 2 * std::exp(*z / 2);
  };
  const std::vector<float> amounts{0, 3, 10, 250, 0, 7.5, 1, 0, 40};
  const std::vector<float> weights{1, 2, 0, 0.5, 1, 3, 1, 1, 2};
  const std::vector<float> flags{0, 1, 0, 1, 1, 0, 1, 0, 1};
  return {{"binary", flags, {}, binary},
          {"binary", flags, weights, binary},
          {"soft", {0.5, 1, 0.25, 0, 0.75, 0.125, 1, 0.5, 0}, weights, soft},
          {"regression", amounts, weights, regression},
          {"tweedie", amounts, weights, tweedie, 8},
          {"multiclass", {2, 0, 2}, {0.5, 2, 1}, multiclass},
          {"multiclass", {2, 0, 2}, {}, multiclass},
          {"multilabel", flags, {}, multilabel}};
}

/// Evaluates examples whose logits put all weight on the predicted class.
nn::Evaluation evaluate_colours(const std::vector<float>& labels,
                                const std::vector<std::size_t>& predicted) {
  std::vector<float> logits(3 * labels.size());
  for (std::size_t i = 0; i < labels.size(); ++i) logits[3 * i + predicted[i]] = 2;
  const auto objective = nn::make_objective("multiclass", kColours);
  nn::Evaluator evaluator(*objective, nn::MetricsMode::evaluation);
  evaluator.add({logits.data(), labels.size(), 3}, {{labels.data(), labels.size(), 1}});
  return evaluator.finish(comm::Communicator::alone());
}

}  // namespace

TEST_CASE("each objective's loss and gradient match their definition, at extreme logits too") {
  const std::vector<ObjectiveCase> cases = objective_cases();
  for (const nn::ObjectiveKind& kind : nn::ObjectiveRegistration::all())
    CHECK(std::ranges::count(cases, kind.name, &ObjectiveCase::name) > 0);

  for (const ObjectiveCase& given : cases) {
    const float most = given.largest_logit;
    const std::vector<float> logits{-most, -3, -0.5, 0, 0.25, 4, most, most, -most};
    CAPTURE(given.name, given.weights.size());
    const auto objective = nn::make_objective(given.name, kColours);
    const std::size_t width = objective->outputs();
    const std::size_t rows = logits.size() / width;
    const nn::Labels labels{{given.labels.data(), rows, objective->label_columns()}, given.weights};
    const auto reference = [&](const Doubles& z) {
      double sum = 0;
      for (std::size_t i = 0; i < rows; ++i) {
        sum += (given.weights.empty() ? 1 : given.weights[i]) *
               given.loss(&z[i * width], labels.values.row(i));
      }
      return sum;
    };
    std::vector<float> gradient(logits.size());
    const double loss = nn::Evaluator(*objective, nn::MetricsMode::training)
                            .add({logits.data(), rows, width}, labels,
                                 {gradient.data(), rows, width}, /*scale=*/0.5);

    Doubles z(logits.begin(), logits.end());
    CHECK(loss == Approx(reference(z)).epsilon(1e-7));
    Doubles expected;
    for (double& logit : z) {
      constexpr double step = 1e-4;
      logit += step;
      const double above = reference(z);
      logit -= 2 * step;
      expected.push_back(0.5 * (above - reference(z)) / (2 * step));
      logit += step;
    }
    CHECK(relative_error(gradient, expected) < 1e-6);
  }
}

TEST_CASE("an objective prints its prediction") {
  const auto printed = [](const std::string& name, const std::vector<float>& logits) {
    const auto objective = nn::make_objective(name, kColours);
    Buffer<float> storage;
    std::string line;
    objective->print(nn::predict(*objective, {logits.data(), 1, logits.size()}, storage), 0, line);
    return line;
  };
  CHECK(printed("binary", {0}) == "\t0.5\t0.5");
  CHECK(printed("regression", {-0.5}) == "\t8");
  CHECK(printed("tweedie", {0}) == "\t10");
  CHECK(printed("multiclass", {1, 3, 2}) == "\tgreen");
  CHECK(printed("multilabel", {1, -3, 2}) == "\tred\tblue");
  CHECK_THROWS_WITH(printed("hinge", {0}), "this Rondo has no objective 'hinge'");
}

TEST_CASE("the classes of several targets are scored as those of one") {
  const nn::Evaluation first = evaluate_colours({0, 0, 1}, {0, 1, 1});
  CHECK(first.scores.at("accuracy") == Approx(2.0 / 3));
  // Blue is neither a label nor a prediction.
  CHECK(first.scores.at("macro_f1") == Approx(2.0 / 3));
  const nn::Evaluation second = evaluate_colours({2}, {2});

  const nn::Evaluation all = nn::pool({first, evaluate_colours({}, {}), second});
  CHECK(all.examples == 4);
  CHECK(all.loss == Approx((3 * first.loss + second.loss) / 4));
  CHECK(all.scores.at("accuracy") == 0.75);
  CHECK(all.scores.at("macro_f1") == Approx((2.0 / 3 + 2.0 / 3 + 1) / 3));
  CHECK(all.diagnosis.class_tables.size() == 2);
}

TEST_CASE("a loss that is not finite in any target shows in the pooled loss") {
  const nn::Evaluation sound = evaluate_colours({0, 1}, {0, 1});
  nn::Evaluation diverged = sound;
  diverged.loss = std::nan("");
  CHECK(std::isnan(nn::pool({diverged, sound}).loss));
  CHECK(std::isnan(nn::pool({sound, diverged}).loss));
}

TEST_CASE("targets without any example pool to an empty evaluation") {
  const nn::Evaluation none = nn::pool({evaluate_colours({}, {}), evaluate_colours({}, {})});
  CHECK(none.examples == 0);
  CHECK(std::isnan(none.loss));
}

}  // namespace rondo::test
