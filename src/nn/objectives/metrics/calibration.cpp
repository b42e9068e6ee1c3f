#include "nn/objectives/metrics/calibration.hpp"

#include <algorithm>
#include <cmath>

namespace rondo::nn {

std::string Calibration::describe() const {
  std::string text =
      fmt::format("{:<16}{:>8}{:>11}{:>10}\n", "P(click)", "share", "predicted", "observed");
  for (const CalibrationBin& bin : bins) {
    text += fmt::format("{:<16}{:>7.2f}%{:>11.4f}{:>10.4f}\n",
                        fmt::format("{} to {}", bin.from, bin.to), 100 * bin.weight / weight,
                        bin.predicted, bin.observed);
  }
  return text +
         fmt::format("CALIBRATION --> predicted: {:.4f} observed: {:.4f} ratio: {:.4f} ece: {:.4f}",
                     predicted, observed, ratio(), error);
}

void CalibrationSums::add(std::span<const float> probabilities, std::span<const float> labels,
                          std::span<const float> weights) {
  const auto inner_edges = std::span(kEdges).subspan(1, kBinCount - 1);
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const double probability = probabilities[i];
    const double weight = weights.empty() ? 1 : weights[i];
    const std::size_t bin =
        std::ranges::count_if(inner_edges, [&](double edge) { return edge <= probability; });
    sums_[kSums * bin + kWeight] += weight;
    sums_[kSums * bin + kPredicted] += weight * probability;
    sums_[kSums * bin + kObserved] += weight * labels[i];
  }
}

Calibration CalibrationSums::finish(const comm::Communicator& comm) const {
  auto sums = sums_;
  comm.sum(sums);
  Calibration all;
  for (std::size_t bin = 0; bin < kBinCount; ++bin) {
    const double weight = sums[kSums * bin + kWeight];
    const double predicted = sums[kSums * bin + kPredicted];
    const double observed = sums[kSums * bin + kObserved];
    if (weight == 0) continue;
    all.bins.push_back(
        {kEdges[bin], kEdges[bin + 1], weight, predicted / weight, observed / weight});
    all.weight += weight;
    all.predicted += predicted;
    all.observed += observed;
    all.error += std::abs(predicted - observed);
  }
  for (double* sum : {&all.predicted, &all.observed, &all.error}) *sum /= all.weight;
  return all;
}

}  // namespace rondo::nn
