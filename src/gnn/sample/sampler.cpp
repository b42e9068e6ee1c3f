#include "gnn/sample/sampler.hpp"

#include <algorithm>
#include <numeric>

#include "core/error.hpp"
#include "gnn/sample/remote_sampler.hpp"

namespace rondo::gnn {

void Block::sample(const Graph& graph, const NodeLists& targets, const Hop& hop,
                   const Random& random) {
  const std::vector<Relation>& relations = graph.schema.relations;
  types_.resize(targets.size());
  sources_.resize(targets.size());
  draws_.resize(relations.size());
  edges_.resize(relations.size());

  std::vector<std::size_t> sizes(targets.size());
  std::ranges::transform(targets, sizes.begin(), [](auto nodes) { return nodes.size(); });
  std::vector<Range> ranges;  // Where each relation's edges are in its source type's `listed`.
  for (std::size_t r = 0; r < relations.size(); ++r) {
    const std::size_t first = sizes[relations[r].source];
    const std::size_t edges = draws_[r].plan(graph, r, targets[relations[r].target], hop);
    ranges.push_back({first, first + edges});
    sizes[relations[r].source] += edges;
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
    const TypeState& state = types_[relations[r].source];
    draws_[r].set_output(ranges[r].of(state.listed.span()));
    edges_[r] = {draws_[r].starts(), ranges[r].of(state.places.span()), draws_[r].degrees()};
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
}

}  // namespace rondo::gnn
