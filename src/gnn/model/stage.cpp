#include "gnn/model/stage.hpp"

#include <cmath>
#include <numeric>

#include "core/parallel.hpp"

namespace rondo::gnn {
namespace {

/// Copies one relation's edges from a block, adds any self-loops, and weights the edges by the
/// norm. With `is_global`, the degrees are those of the whole graph, and otherwise those of the
/// block. If the edges have weights, a degree is the sum of those.
struct EdgeNormalizer {
  Weighting weighting;
  Block::Edges block;
  std::span<const NodeId> sources;
  std::span<const std::uint32_t> out_degrees;
  const float* out_weights;  ///< If it is not null, it stands in for `out_degrees`.
  bool is_global;
  bool attends;  ///< A softmax takes a sample as it is, and does not scale it up.

  std::size_t loops() const { return weighting.adds_loops ? 1 : 0; }

  float scale_by(float degree, Norm inverse_under) const {
    if (degree == 0) return 1;
    if (weighting.norm == Norm::both) return 1 / std::sqrt(degree);
    return weighting.norm == inverse_under ? 1 / degree : 1;
  }

  float source_scale(std::uint32_t source) const {
    const NodeId node = sources[source];
    const float degree = out_weights != nullptr ? out_weights[node] : float(out_degrees[node]);
    return scale_by(degree + float(is_global ? loops() : 0), Norm::left);
  }

  void fill_row(std::uint32_t target, nn::Edges& edges) const {
    const Range sampled{block.starts[target], block.starts[target + 1]};
    const std::span<const float> weights =
        block.weights.empty() ? block.weights : sampled.of(block.weights);
    const float degree = !weights.empty()
                             ? std::accumulate(weights.begin(), weights.end(), 0.0F)
                             : float(is_global ? block.degrees[target] : sampled.size());
    const float scale = scale_by(degree + float(loops()), Norm::right);
    const Range all{sampled.begin + loops() * target, sampled.end + loops() * (target + 1)};
    edges.starts[target + 1] = all.end;
    if (weighting.adds_loops) {
      edges.sources[all.begin] = target;
      edges.weights[all.begin] = scale;
    }
    const float weight = attends || sampled.empty() ? 1 : scale * (degree / float(sampled.size()));
    for (std::size_t i = 0; i < sampled.size(); ++i) {
      edges.sources[all.begin + loops() + i] = block.sources[sampled.begin + i];
      edges.weights[all.begin + loops() + i] = weights.empty() ? weight : scale * weights[i];
    }
    if (!weighting.reads_out_degrees()) return;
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

Hop Stage::whole_hop(const Schema& schema, std::size_t period) const {
  Hop hop{std::vector<std::size_t>(schema.relations.size()), {}, /*merges_sources=*/false, period};
  for (const std::size_t relation : relations) hop.fanouts[relation] = kAllNeighbours;
  return hop;
}

void Stage::set_edges(const Graph& graph, const Block& block, nn::StageBatch& batch,
                      std::size_t period, const BlockDegrees* block_degrees) const {
  const bool is_global = block_degrees == nullptr;
  for (const std::size_t r : relations) {
    const Relation& relation = graph.schema.relations[r];
    const MatrixView<const float> out_weights = graph.edges[r].out_weights;
    const bool is_edges = relation.role == Role::edges;
    // A node takes the mean of its edge rows, whatever the model.
    EdgeNormalizer{
        is_edges ? weighting : Weighting{Norm::right},
        block.edges(r),
        block.sources()[relation.source],
        is_global ? graph.edges[r].out_degrees : (*block_degrees)[r],
        out_weights.rows > 0 ? out_weights.row(std::min(period, out_weights.rows - 1)) : nullptr,
        is_global,
        attends && is_edges}
        .fill(batch.neighbours_in(r));
  }
}

}  // namespace rondo::gnn
