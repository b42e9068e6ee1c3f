// Measures calibration, by comparing the mean prediction with the mean label in bins of the
// predicted probability.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "comm/communicator.hpp"
#include "nn/objectives/metrics/diagnosis.hpp"

namespace rondo::nn {

struct Calibration {
  std::vector<CalibrationBin> bins;  ///< Empty bins are left out.
  // The rest cover all bins.
  double weight = 0;
  double predicted = 0;
  double observed = 0;
  /// The expected calibration error: the mean gap between a bin's two rates, by weight.
  double error = 0;

  /// Returns the predicted rate over the observed one, which is not finite if no label is positive.
  double ratio() const { return predicted / observed; }
  /// Returns a table of the bins, and then a line with the overall figures.
  std::string describe() const;
};

/// Accumulates the sums for a `Calibration`. Each rank adds its own examples.
class CalibrationSums {
 public:
  /// Without `weights`, each example counts once.
  void add(std::span<const float> probabilities, std::span<const float> labels,
           std::span<const float> weights = {});
  /// Collective. Returns the calibration over all ranks' examples.
  Calibration finish(const comm::Communicator& comm) const;

 private:
  /// The bins are tenths, of which the first is divided further, since most click rates lie there.
  /// They are fixed, so that the figures of different models can be compared.
  static constexpr std::array kEdges{0.0, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2,
                                     0.3, 0.4,   0.5,   0.6,   0.7,  0.8,  0.9,  1.0};
  static constexpr std::size_t kBinCount = kEdges.size() - 1;
  /// Each bin has these sums.
  enum Sum : std::uint8_t { kWeight, kPredicted, kObserved, kSums };

  std::array<double, kBinCount * kSums> sums_{};
};

}  // namespace rondo::nn
