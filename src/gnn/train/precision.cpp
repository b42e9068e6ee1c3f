#include "gnn/train/precision.hpp"

#include <algorithm>
#include <limits>

#include "comm/collectives.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "train/precision.hpp"

namespace rondo::gnn {
namespace {

/// A feature whose range is below this fraction of the largest value keeps only a few levels in
/// bf16.
constexpr double kLeastRange = 1.0 / 64;

/// Collective. Returns whether some feature of a type varies, but by less than `kLeastRange`.
bool has_narrow_feature(GraphFile& file, std::size_t type) {
  const std::size_t width = file.schema().types[type].features;
  if (width == 0) return false;
  // It holds each feature's maximum, and then its negated minimum, so that one reduction finds
  // both.
  std::vector<double> bounds(2 * width, -std::numeric_limits<double>::infinity());
  file.read_features(type, [&](std::span<const NodeId>, MatrixView<float> values) {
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

/// Returns whether a graph is large enough to gain from bf16. The size of the features counts
/// because bf16 halves it, which helps under a memory budget. The budget itself plays no part, so
/// that a run gives the same model with and without one.
train::JobSize size_of_job(const Schema& schema) {
  constexpr std::size_t many_nodes = 100'000;
  constexpr std::size_t many_edges = 1'000'000;
  constexpr std::size_t many_feature_bytes = std::size_t{64} << 20U;
  std::size_t feature_bytes = 0;
  std::size_t edges = 0;
  for (const NodeType& type : schema.types)
    feature_bytes += type.nodes * type.features * sizeof(float);
  for (const Relation& relation : schema.relations) edges += relation.edges;
  const bool is_small = schema.first_nodes().back() < many_nodes && edges < many_edges &&
                        feature_bytes < many_feature_bytes;
  return is_small ? train::JobSize::small : train::JobSize::large;
}

}  // namespace

Precision choose_precision(GraphFile& file, kernels::Device& device,
                           std::optional<Precision> wanted) {
  const std::vector<NodeType>& types = file.schema().types;
  const train::JobSize size = size_of_job(file.schema());
  for (std::size_t type = 0; type < types.size() && wanted != Precision::fp32; ++type) {
    if (!has_narrow_feature(file, type)) continue;
    log::warning("the features of type {} differ so much in scale that {}; standardise them",
                 quote(types[type].name), wanted ? "bf16 blurs some" : "this uses fp32");
    wanted = wanted.value_or(Precision::fp32);
  }
  return train::choose_precision(file.cluster().world, device, wanted, size,
                                 kernels::Bf16Support::fixed_point);
}

}  // namespace rondo::gnn
