#include "precision.hpp"

#include <algorithm>
#include <limits>

#include "rondo/comm/collectives.hpp"
#include "rondo/core/log.hpp"
#include "rondo/core/text.hpp"
#include "rondo/train/job.hpp"

namespace rondo::gnn {
namespace {

/// With a range of this share of the largest value, a feature keeps only a few levels in bf16.
constexpr double kLeastRange = 1.0 / 64;

/// Collective. Whether some feature of a type varies, but too little.
bool has_faint_feature(graph::GraphFile& file, std::size_t type) {
  const std::size_t width = file.schema().types[type].features;
  if (width == 0) return false;
  // The highest value of each, and then the negative of the lowest.
  std::vector<double> bounds(2 * width, -std::numeric_limits<double>::infinity());
  file.read_features(type, [&](std::span<const graph::NodeId>, MatrixView<float> values) {
    for (std::size_t row = 0; row < values.rows; ++row) {
      for (std::size_t j = 0; j < width; ++j) {
        bounds[j] = std::max<double>(bounds[j], values(row, j));
        bounds[width + j] = std::max<double>(bounds[width + j], -values(row, j));
      }
    }
  });
  file.cluster().world.max(bounds);
  const double largest = std::ranges::max(bounds);
  for (std::size_t j = 0; j < width; ++j) {
    const double range = bounds[j] + bounds[width + j];
    if (range > 0 && range < kLeastRange * largest) return true;
  }
  return false;
}

}  // namespace

Precision choose_precision(graph::GraphFile& file, std::optional<Precision> wanted) {
  const std::vector<graph::NodeType>& types = file.schema().types;
  for (std::size_t type = 0; type < types.size() && wanted != Precision::fp32; ++type) {
    if (!has_faint_feature(file, type)) continue;
    log::warning("the features of type {} differ so much in scale that {}; standardise them",
                 quote(types[type].name), wanted ? "bf16 blurs some" : "this uses fp32");
    wanted = wanted.value_or(Precision::fp32);
  }
  return train::choose_precision(file.cluster().world, wanted, kernels::Bf16Support::fixed_point);
}

}  // namespace rondo::gnn
