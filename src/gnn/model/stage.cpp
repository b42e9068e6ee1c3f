#include "gnn/model/stage.hpp"

#include <cmath>

#include "core/parallel.hpp"

namespace rondo::gnn {
namespace {

/// Copies one relation's edges from a block, adds any self-loops, and weights the edges by the
/// norm. With `is_global`, the degrees are those of the whole graph, and otherwise those of the
/// block.
struct EdgeNormalizer {
  Weighting weighting;
  Block::Edges block;
  std::span<const NodeId> sources;
  std::span<const std::uint32_t> out_degrees;
  bool is_global;

  std::size_t loops() const { return weighting.adds_loops ? 1 : 0; }

  float scale_by(std::size_t degree, Norm inverse_under) const {
    const auto at_least_one = static_cast<float>(std::max<std::size_t>(degree, 1));
    if (weighting.norm == Norm::both) return 1 / std::sqrt(at_least_one);
    return weighting.norm == inverse_under ? 1 / at_least_one : 1;
  }

  float source_scale(std::uint32_t source) const {
    return scale_by(out_degrees[sources[source]] + (is_global ? loops() : 0), Norm::left);
  }

  void fill_row(std::uint32_t target, nn::Edges& edges) const {
    const Range sampled{block.starts[target], block.starts[target + 1]};
    const std::size_t degree = is_global ? block.degrees[target] : sampled.size();
    const float scale = scale_by(degree + loops(), Norm::right);
    const Range all{sampled.begin + loops() * target, sampled.end + loops() * (target + 1)};
    edges.starts[target + 1] = all.end;
    if (weighting.adds_loops) {
      edges.sources[all.begin] = target;
      edges.weights[all.begin] = scale;
    }
    const float weight = sampled.empty() ? 0 : scale * (float(degree) / float(sampled.size()));
    for (std::size_t i = 0; i < sampled.size(); ++i) {
      edges.sources[all.begin + loops() + i] = block.sources[sampled.begin + i];
      edges.weights[all.begin + loops() + i] = weight;
    }
    if (weighting.norm == Norm::right || weighting.norm == Norm::none) return;
    for (std::size_t edge = all.begin; edge < all.end; ++edge) {
      edges.weights[edge] *= source_scale(edges.sources[edge]);
    }
  }

  void fill(nn::Edges& result) const {
    const std::size_t targets = block.degrees.size();
    result.assign(targets, block.sources.size() + loops() * targets, [&](nn::Edges& edges) {
      edges.starts[0] = 0;
      parallel_for(targets, 1024, [&](Range range) {
        for (std::size_t target = range.begin; target < range.end; ++target)
          fill_row(static_cast<std::uint32_t>(target), edges);
      });
    });
  }
};

}  // namespace

void Stage::set_targets(const NodeLists& nodes, nn::StageBatch& batch) const {
  batch.targets = nodes;
  if (!ops.empty()) batch.upload_targets();
  for (const std::size_t type : own_row_types)
    batch.own_rows_of(type).assign_identity(nodes[type].size());
}

void Stage::set_edges(const Graph& graph, const Block& block, nn::StageBatch& batch,
                      const BlockDegrees* block_degrees) const {
  const bool is_global = block_degrees == nullptr;
  for (const std::size_t relation : relations) {
    EdgeNormalizer{
        weighting, block.edges(relation), block.sources()[graph.schema.relations[relation].source],
        is_global ? graph.edges[relation].out_degrees : (*block_degrees)[relation], is_global}
        .fill(batch.neighbours_in(relation));
  }
}

}  // namespace rondo::gnn
