#include "rondo/graph/sampler.hpp"

#include <algorithm>
#include <numeric>

#include "rondo/core/error.hpp"
#include "rondo/core/parallel.hpp"

namespace rondo::graph {
namespace {

constexpr std::size_t kTargetGrain = 256;
/// Targets to look ahead. Each one's neighbours are a miss to memory.
constexpr std::size_t kLookAhead = 16;

/// Fills `chosen` with distinct numbers below `degree`, each set of them equally likely.
void choose_places(const Random& random, std::size_t degree, std::span<NodeId> chosen) {
  const std::size_t count = chosen.size();
  if (count * count <= 16 * degree) {
    // Floyd's method, whose time does not depend on the degree.
    for (std::size_t i = 0; i < count; ++i) {
      const auto last = static_cast<NodeId>(degree - count + i);
      const auto draw = static_cast<NodeId>(random.below(i, std::size_t{last} + 1));
      bool is_taken = false;
      for (std::size_t j = 0; j < i; ++j) is_taken |= chosen[j] == draw;
      chosen[i] = is_taken ? last : draw;
    }
    return;
  }
  for (std::size_t place = 0, found = 0; found < count; ++place) {
    chosen[found] = static_cast<NodeId>(place);
    found += random.below(place, degree - place) < count - found ? 1 : 0;
  }
}

/// Keeps the neighbours whose draws are the smallest.
void choose_smallest(const Random& random, std::span<const NodeId> neighbours,
                     std::span<NodeId> chosen, std::vector<std::uint64_t>& heap) {
  const auto key = [&](NodeId node) { return random.bits(node) << 32U | node; };
  heap.resize(chosen.size());
  std::ranges::transform(neighbours.first(heap.size()), heap.begin(), key);
  std::ranges::make_heap(heap);
  for (const NodeId node : neighbours.subspan(heap.size())) {
    if (key(node) >= heap.front()) continue;
    std::ranges::pop_heap(heap);
    heap.back() = key(node);
    std::ranges::push_heap(heap);
  }
  std::ranges::sort(heap);
  std::ranges::transform(heap, chosen.begin(),
                         [](auto entry) { return static_cast<NodeId>(entry); });
}

/// One relation's share of a block.
struct Choice {
  std::span<const NodeId> targets;
  Block::Edges edges;
  const std::size_t* firsts;
  std::span<const NodeId> all_sources;
  std::span<NodeId> result;
  Random random;

  std::span<const NodeId> neighbours(std::size_t i) const {
    return all_sources.subspan(firsts[i], edges.degrees[i]);
  }
  std::span<NodeId> chosen(std::size_t i) const {
    return Range{edges.starts[i], edges.starts[i + 1]}.of(result);
  }

  /// Draws a target's places, and fetches what they point to only some targets later.
  void run_uniform(Range range) const {
    for (std::size_t i = range.begin; i < range.end + kLookAhead; ++i) {
      if (i < range.end) {
        const std::span<NodeId> places = chosen(i);
        if (places.size() == edges.degrees[i]) {
          std::iota(places.begin(), places.end(), 0);
        } else {
          choose_places(random.fork(targets[i]), edges.degrees[i], places);
        }
        for (const NodeId place : places.first(std::min(places.size(), kLookAhead))) {
          __builtin_prefetch(&all_sources[firsts[i] + place]);
        }
      }
      if (i < range.begin + kLookAhead) continue;
      const NodeId* from = all_sources.data() + firsts[i - kLookAhead];
      for (NodeId& entry : chosen(i - kLookAhead)) entry = from[entry];
    }
  }

  void run_labor(Range range) const {
    std::vector<std::uint64_t> heap;
    for (std::size_t i = range.begin; i < range.end; ++i) {
      if (i + kLookAhead < range.end) __builtin_prefetch(neighbours(i + kLookAhead).data());
      if (chosen(i).size() == edges.degrees[i]) {
        std::ranges::copy(neighbours(i), chosen(i).begin());
      } else if (!chosen(i).empty()) {
        choose_smallest(random, neighbours(i), chosen(i), heap);
      }
    }
  }
};

}  // namespace

void Block::count_edges(const InEdges& edges, std::span<const NodeId> targets, std::size_t fanout,
                        RelationState& state) {
  state.starts.reset(targets.size() + 1);
  state.firsts.reset(targets.size());
  state.degrees.reset(targets.size());
  parallel_for(targets.size(), 8 * kTargetGrain, [&](Range range) {
    for (std::size_t i = range.begin; i < range.end; ++i) {
      if (i + kLookAhead < range.end) __builtin_prefetch(&edges.offsets[targets[i + kLookAhead]]);
      const Range all = edges.of(targets[i]);
      state.firsts[i] = all.begin;
      state.degrees[i] = all.size();
    }
  });
  state.starts[0] = 0;
  for (std::size_t i = 0; i < targets.size(); ++i) {
    state.starts[i + 1] = state.starts[i] + std::min(state.degrees[i], fanout);
  }
}

void Block::sample(const Graph& graph, const NodeLists& targets, const Hop& hop,
                   const Random& random) {
  const std::vector<Relation>& relations = graph.schema.relations;
  types_.resize(targets.size());
  sources_.resize(targets.size());
  relations_.resize(relations.size());

  std::vector<std::size_t> listed(targets.size());
  std::ranges::transform(targets, listed.begin(), [](auto nodes) { return nodes.size(); });
  for (std::size_t r = 0; r < relations.size(); ++r) {
    RelationState& state = relations_[r];
    const std::span<const NodeId> nodes = targets[relations[r].target];
    count_edges(graph.edges[r], nodes, hop.fanouts[r], state);
    state.source_type = relations[r].source;
    state.listed.begin = listed[state.source_type];
    state.listed.end = listed[state.source_type] += state.starts[nodes.size()];
  }
  for (std::size_t type = 0; type < types_.size(); ++type) {
    if (listed[type] > 2 * kMaxNodes) {
      throw failure("a batch reaches more than 2³² edges; lower --batch-size or --fanouts");
    }
    types_[type].listed.reset(listed[type]);
    types_[type].places.reset(listed[type]);
    std::ranges::copy(targets[type], types_[type].listed.begin());
  }

  for (std::size_t r = 0; r < relations.size(); ++r) {
    const RelationState& state = relations_[r];
    const bool is_labor = hop.sampling == Sampling::labor;
    // Under LABOR, a node's draw serves all the relations that it is a source of.
    const Choice choice{targets[relations[r].target],
                        edges(r),
                        state.firsts.data(),
                        graph.edges[r].sources,
                        state.listed.of(types_[state.source_type].listed.span()),
                        random.fork(is_labor ? state.source_type : r)};
    parallel_for(choice.targets.size(), kTargetGrain, [&](Range range) {
      is_labor ? choice.run_labor(range) : choice.run_uniform(range);
    });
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

Block::Edges Block::edges(std::size_t relation) const {
  const RelationState& state = relations_[relation];
  return {state.starts.span(), state.listed.of(types_[state.source_type].places.span()),
          state.degrees.span()};
}

}  // namespace rondo::graph
