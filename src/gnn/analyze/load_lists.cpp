#include "gnn/analyze/load_lists.hpp"

#include "gnn/graph/import/edge_sorter.hpp"

namespace rondo::gnn {
namespace {

/// Calls `visit` for each node's list in order, after sorting the edges of all relations into
/// those.
void visit_sorted(GraphFile& file, ListKind kind, bool has_weights, const ListSpace& space,
                  const EdgeVisitor& visit) {
  const Schema& schema = file.schema();
  const std::vector<std::size_t> firsts = schema.first_nodes();
  NodeDraft nodes{{.nodes = schema.total_nodes()}, FeatureDraft({})};
  EdgeDraft all{"", &nodes, &nodes, io::Spool<Edge>(space.scratch_dir)};
  all.has_weights = has_weights;
  if (has_weights) all.values.emplace(space.scratch_dir);
  for (std::size_t r = 0; r < schema.relations.size(); ++r) {
    const auto source_base = static_cast<NodeId>(firsts[schema.relations[r].source]);
    const auto target_base = static_cast<NodeId>(firsts[schema.relations[r].target]);
    file.read_edges(r, [&](NodeId target, const NeighbourList& list) {
      for (std::size_t i = 0; i < list.size(); ++i) {
        all.edges.push_back({source_base + list.sources[i], target_base + target});
        if (all.values) all.values->push_back({0, list.weight(i), 0});
      }
    });
  }
  const Direction direction = schema.undirected              ? Direction::forward
                              : kind == ListKind::out        ? Direction::reverse
                              : kind == ListKind::undirected ? Direction::both
                                                             : Direction::forward;
  const SortedEdges sorted =
      sort_edges(all, {direction, Repeats::kept, space.window_bytes}, space.scratch_dir);
  std::vector<NodeId> sources;
  std::vector<float> weights;
  Range held;
  for (NodeId node = 0; node < nodes.type.nodes; ++node) {
    const Range edges{sorted.offsets[node], sorted.offsets[node + 1]};
    if (edges.end > held.end) {
      held = {edges.begin, std::min(sorted.sources.size(),
                                    std::max(edges.end, edges.begin + Lists::kSliceEntries / 4))};
      sorted.sources.read(held, sources);
      if (sorted.weights.size() > 0) sorted.weights.read(held, weights);
      if (has_weights) weights.resize(held.size(), 1);
    }
    const std::size_t first = edges.begin - held.begin;
    visit(node, {std::span(sources).subspan(first, edges.size()),
                 has_weights ? weights.data() + first : nullptr});
  }
}

}  // namespace

bool needs_sorting(const Schema& schema, ListKind kind) {
  return !schema.is_homogeneous() ||
         (!schema.undirected && (kind == ListKind::out || kind == ListKind::undirected));
}

Lists load_lists(GraphFile& file, ListKind kind, const ListSpace& space) {
  const Schema& schema = file.schema();
  const bool has_weights = kind == ListKind::weighted_in &&
                           std::ranges::any_of(schema.relations, &Relation::has_weights);
  const std::size_t copies = kind == ListKind::undirected && !schema.undirected ? 2 : 1;
  Lists lists(schema.total_nodes(), copies * schema.total_edges(), has_weights, space.disk);
  std::vector<NodeId> distinct;
  const auto append = [&](NodeId node, const NeighbourList& list) {
    if (kind == ListKind::weighted_in) return lists.append(list);
    distinct.clear();
    for (const NodeId other : list.sources) {
      if (other != node && (distinct.empty() || other != distinct.back()))
        distinct.push_back(other);
    }
    lists.append({distinct});
  };
  if (needs_sorting(schema, kind)) {
    visit_sorted(file, kind, has_weights, space, append);
  } else {
    file.read_edges(0, append);
  }
  lists.finish();
  return lists;
}

}  // namespace rondo::gnn
