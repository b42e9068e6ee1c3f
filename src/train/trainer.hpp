#pragma once

#include "train/job.hpp"

namespace rondo::train {

/// What the loop and its checkpoints work with.
struct Trainer {
  const comm::Sites& sites;
  std::span<const double> shares;  ///< Each site's, of the examples.
  const Options& options;
  Task& task;
  sync::Synchronizer& synchronizer;
  sync::AcrossSites* across;  ///< The same, if there are several sites.

  /// Collective. Weighted by the sites' examples.
  double mean_over_sites(double value) const {
    const std::vector<double> values = sites.gather(value);
    double mean = values.front();
    for (std::size_t site = 1; site < values.size(); ++site)
      mean += shares[site] * (values[site] - values.front());
    return mean;
  }
};

}  // namespace rondo::train
