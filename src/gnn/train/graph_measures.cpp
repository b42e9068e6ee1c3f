#include "gnn/train/graph_measures.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "gnn/graph/graph.hpp"

namespace rondo::gnn {

bool is_bag_of_words(GraphFile& file, std::size_t type) {
  std::uint64_t positive = 0;
  std::uint64_t negative = 0;
  file.read_features(type, [&](std::span<const NodeId>, MatrixView<float> values) {
    for (std::size_t row = 0; row < values.rows; ++row) {
      for (const float value : std::span(values.row(row), values.columns)) {
        positive += value > 0 ? 1 : 0;
        negative += value < 0 ? 1 : 0;
      }
    }
  });
  file.sum_over_hosts(std::span(&positive, 1));
  file.sum_over_hosts(std::span(&negative, 1));
  const NodeType& kind = file.schema().types[type];
  return negative == 0 && 8 * positive <= kind.nodes * kind.features;
}

std::optional<double> adjusted_homophily(GraphFile& file) {
  constexpr double fewest_edges = 20;
  const NodeType& kind = file.schema().types[0];
  if (kind.multi_label || kind.classes.empty()) return std::nullopt;
  const Labels labels = Labels::load(file, 0);
  const auto is_known = [&](NodeId node) {
    const auto split = static_cast<Split>(labels.split[node]);
    return split == Split::train || split == Split::valid;
  };
  std::vector<std::uint64_t> ends(kind.classes.size());  // This many edge ends are in each class.
  std::uint64_t alike = 0;
  file.read_lists(0, [&](NodeId target, std::span<const NodeId> sources) {
    if (!is_known(target)) return;
    for (const NodeId source : sources) {
      if (source == target || !is_known(source)) continue;
      ++ends[labels.classes[source]];
      ++ends[labels.classes[target]];
      alike += labels.classes[source] == labels.classes[target] ? 1 : 0;
    }
  });
  file.sum_over_hosts(std::span(ends));
  file.sum_over_hosts(std::span(&alike, 1));

  const double edges = double(std::reduce(ends.begin(), ends.end())) / 2;
  if (edges < fewest_edges) return std::nullopt;
  double chance = 0;
  for (const std::uint64_t count : ends) chance += std::pow(double(count) / (2 * edges), 2);
  if (chance == 1) return std::nullopt;
  return (double(alike) / edges - chance) / (1 - chance);
}

}  // namespace rondo::gnn
