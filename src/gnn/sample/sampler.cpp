#include "gnn/sample/sampler.hpp"

#include <algorithm>
#include <numeric>

#include "core/error.hpp"
#include "gnn/sample/owners.hpp"

namespace rondo::gnn {

void Block::sample(const Graph& graph, const NodeLists& targets, const Hop& hop,
                   const Random& random) {
  const std::vector<Relation>& relations = graph.schema.relations;
  types_.resize(targets.size());
  sources_.resize(targets.size());
  draws_.resize(relations.size());
  listed_.resize(relations.size());

  std::vector<std::size_t> sizes(targets.size());
  std::ranges::transform(targets, sizes.begin(), [](auto nodes) { return nodes.size(); });
  for (std::size_t r = 0; r < relations.size(); ++r) {
    std::size_t& size = sizes[relations[r].source];
    const std::size_t edges = draws_[r].plan(graph, r, targets[relations[r].target], hop);
    listed_[r] = {relations[r].source, {size, size + edges}};
    size += edges;
  }
  for (std::size_t type = 0; type < types_.size(); ++type) {
    if (sizes[type] > 2 * kMaxNodes) {
      throw failure("a batch reaches more than 2³² edges; lower --batch-size or --fanouts");
    }
    types_[type].listed.reset(sizes[type]);
    types_[type].places.reset(sizes[type]);
    std::ranges::copy(targets[type], types_[type].listed.begin());
  }

  for (std::size_t r = 0; r < relations.size(); ++r) {
    draws_[r].aim(listed_[r].range.of(types_[listed_[r].type].listed.span()));
  }
  if (graph.owners && hop.sampling != Sampling::expansion_aware) {
    graph.owners->run(graph, draws_, hop, random);
  } else {
    for (const Draw& draw : draws_) draw.run(random);
  }

  for (std::size_t type = 0; type < types_.size(); ++type) {
    TypeState& state = types_[type];
    if (hop.merges_sources) {
      state.distinct.assign(state.listed.span(), state.places.span());
      sources_[type] = state.distinct.distinct();
    } else {
      std::iota(state.places.begin(), state.places.end(), 0);
      sources_[type] = state.listed.span();
    }
  }
  edges_.resize(relations.size());
  for (std::size_t r = 0; r < relations.size(); ++r) {
    const auto [type, range] = listed_[r];
    edges_[r] = {draws_[r].starts(), range.of(types_[type].places.span()), draws_[r].degrees()};
  }
}

}  // namespace rondo::gnn
