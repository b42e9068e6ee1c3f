#include "precision.hpp"

#include <algorithm>

#include "rondo/comm/collectives.hpp"
#include "rondo/core/log.hpp"
#include "rondo/core/text.hpp"
#include "rondo/train/job.hpp"

namespace rondo::gnn {
namespace {

/// With a range of this share of the largest value, a feature keeps only a few levels in bf16.
constexpr float kLeastRange = 1.0F / 64;

/// Collective. Whether some feature of a type varies, but too little.
bool has_faint_feature(graph::GraphFile& file, std::size_t type) {
  const std::size_t width = file.schema().types[type].features;
  if (width == 0) return false;
  std::vector<float> low;
  std::vector<float> high;
  file.read_features(type, [&](std::size_t first, std::span<const float> values) {
    if (first == 0) high = low = {values.data(), values.data() + width};
    for (std::size_t row = 0; row < values.size(); row += width) {
      for (std::size_t j = 0; j < width; ++j) {
        low[j] = std::min(low[j], values[row + j]);
        high[j] = std::max(high[j], values[row + j]);
      }
    }
  });
  bool is_faint = false;
  const float largest = low.empty() ? 0 : std::max(-std::ranges::min(low), std::ranges::max(high));
  for (std::size_t j = 0; j < low.size(); ++j) {
    is_faint |= high[j] > low[j] && high[j] - low[j] < kLeastRange * largest;
  }
  return comm::broadcast(file.cluster().world, is_faint);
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
