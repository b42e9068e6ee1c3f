#include "gnn/sample/sampler.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "core/error.hpp"
#include "core/parallel.hpp"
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
    draws_[r].set_output(ranges[r].of(types_[relations[r].source].listed.span()));
  }
  if (graph.owners && hop.sampling != Sampling::expansion_aware) {
    graph.owners->run(graph, draws_, hop, random);
  } else {
    for (const Draw& draw : draws_) draw.run(random);
  }
  collect_edges(graph.schema, targets, hop);

  for (std::size_t type = 0; type < types_.size(); ++type) {
    TypeState& state = types_[type];
    if (hop.merges_sources) {
      state.distinct.assign(state.listed.span(), state.places.span());
      sources_[type] = state.distinct.distinct();
    } else {
      parallel_for(state.places.size(), 1U << 15U, [&](Range range) {
        std::iota(state.places.begin() + range.begin, state.places.begin() + range.end,
                  range.begin);
      });
      sources_[type] = state.listed.span();
    }
  }
}

void Block::collect_edges(const Schema& schema, const NodeLists& targets, const Hop& hop) {
  std::vector<std::size_t> sizes;
  for (const std::span<const NodeId> nodes : targets) sizes.push_back(nodes.size());
  std::vector<bool> has_gap(targets.size());
  for (std::size_t r = 0; r < draws_.size(); ++r) {
    Draw& draw = draws_[r];
    const std::size_t type = schema.relations[r].source;
    const bool hides = hop.hidden != nullptr && hop.hidden->relations[r];
    NodeId* const first = types_[type].listed.data() + sizes[type];
    std::size_t count = draw.starts().back();
    if (hides || draw.has_weights()) {
      count = draw.compact(hides ? hop.hidden : nullptr, first);
      has_gap[type] = true;
    } else if (has_gap[type] && count > 0) {
      std::memmove(first, draw.chosen(0).data(), count * sizeof(NodeId));
    }
    edges_[r] = {draw.starts(), types_[type].places.span().subspan(sizes[type], count),
                 draw.degrees(), draw.weights()};
    sizes[type] += count;
  }
  for (std::size_t type = 0; type < sizes.size(); ++type) {
    types_[type].listed.shrink(sizes[type]);
    types_[type].places.shrink(sizes[type]);
  }
}

}  // namespace rondo::gnn
