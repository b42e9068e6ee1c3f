#include "nn/objectives/metrics/errors.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace rondo::nn {
namespace {

class ErrorMetrics final : public Metrics {
 public:
  ErrorMetrics(const Target& target, MetricsMode mode)
      : mean_(target.mean), deviation_(target.deviation), mode_(mode) {}

  void add(const Outputs& outputs, const Labels& labels) override {
    if (mode_ == MetricsMode::training) sums_ = {};
    for (std::size_t i = 0; i < labels.values.rows; ++i) {
      const double weight = labels.weight_of(i);
      // Sums about the training mean keep their digits where labels are large and alike.
      const double label = labels.values(i, 0) - mean_;
      const double predicted = outputs.predictions(i, 0) - mean_;
      double* const sums = &sums_[kSums * bin_of(predicted)];
      sums[kWeight] += weight;
      sums[kPredicted] += weight * predicted;
      sums[kLabel] += weight * label;
      sums[kSquaredLabel] += weight * label * label;
      sums[kError] += weight * std::abs(predicted - label);
      sums[kSquaredError] += weight * (predicted - label) * (predicted - label);
    }
  }

  void finish(const comm::Communicator& comm, Evaluation& result) override {
    auto sums = sums_;
    comm.sum(sums);
    std::array<double, kSums> all{};
    for (std::size_t first = 0; first < sums.size(); first += kSums) {
      const double* const bin = &sums[first];
      for (std::size_t sum = 0; sum < kSums; ++sum) all[sum] += bin[sum];
      if (bin[kWeight] == 0) continue;
      result.diagnosis.fit.push_back({bin[kWeight], mean_ + bin[kPredicted] / bin[kWeight],
                                      mean_ + bin[kLabel] / bin[kWeight]});
    }
    const auto mean_of = [&](Sum sum) { return all[sum] / all[kWeight]; };
    const double variance = mean_of(kSquaredLabel) - mean_of(kLabel) * mean_of(kLabel);
    // Equal labels leave a variance of mere rounding errors, and have no R².
    const bool labels_differ = variance > 1e-12 * mean_of(kSquaredLabel);
    result.scores = {{"rmse", std::sqrt(mean_of(kSquaredError))},
                     {"mae", mean_of(kError)},
                     {"r2", labels_differ ? 1 - mean_of(kSquaredError) / variance : std::nan("")}};
    result.metric = "r2";
    result.logged = result.printed = {"rmse", "mae", "r2"};
    if (mode_ == MetricsMode::training) {
      result.logged = {"rmse"};
    } else if (result.scores.at("r2") < 0) {
      result.flaw = "predicts worse than a constant would";
    }
  }

 private:
  enum Sum : std::uint8_t {
    kWeight,
    kPredicted,
    kLabel,
    kSquaredLabel,
    kError,
    kSquaredError,
    kSums
  };
  static constexpr std::size_t kBins = 32;

  /// The bins are an eighth of a deviation wide near the mean, and grow wider with the distance.
  std::size_t bin_of(double predicted) const {
    const double place = 4 * std::asinh(2 * predicted / deviation_) + double{kBins} / 2;
    return place > 0 ? static_cast<std::size_t>(std::min(place, double{kBins - 1})) : 0;
  }

  double mean_;
  double deviation_;
  MetricsMode mode_;
  std::array<double, kSums * kBins> sums_{};
};

}  // namespace

std::unique_ptr<Metrics> make_error_metrics(const Target& target, MetricsMode mode) {
  return std::make_unique<ErrorMetrics>(target, mode);
}

}  // namespace rondo::nn
