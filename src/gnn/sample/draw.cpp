#include "gnn/sample/draw.hpp"

#include <algorithm>
#include <numeric>

#include "core/parallel.hpp"
#include "gnn/graph/disk_lists.hpp"

namespace rondo::gnn {
namespace {

constexpr std::size_t kTargetGrain = 256;
/// Reading a target's list is a cache miss, so it is prefetched this many targets ahead.
constexpr std::size_t kLookAhead = 16;

/// Fills `chosen` with distinct numbers below `degree`, each set of them equally likely.
void choose_places(const Random& random, std::size_t degree, std::span<NodeId> chosen) {
  const std::size_t count = chosen.size();
  if (count * count <= 16 * degree) {
    // This is Floyd's algorithm, whose time does not depend on the degree.
    for (std::size_t i = 0; i < count; ++i) {
      const auto last = static_cast<NodeId>(degree - count + i);
      const auto draw = static_cast<NodeId>(random.below(i, std::size_t{last} + 1));
      bool is_taken = false;
      for (std::size_t j = 0; j < i; ++j) is_taken |= chosen[j] == draw;
      chosen[i] = is_taken ? last : draw;
    }
    return;
  }
  // For a large share of the list, selection sampling (Knuth's algorithm S) is faster.
  for (std::size_t place = 0, found = 0; found < count; ++place) {
    chosen[found] = static_cast<NodeId>(place);
    found += random.below(place, degree - place) < count - found ? 1 : 0;
  }
}

/// Fills `chosen` with the neighbours whose random numbers are the smallest. `heap` is scratch
/// space.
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

struct WeightedEdge {
  float key;  ///< It is a random number over the weight.
  NodeId source;
  float weight;

  bool operator<(const WeightedEdge& other) const {
    return key < other.key || (key == other.key && source < other.source);
  }
};

/// Chooses among the edges that are older than `cutoff` by priority sampling (Duffield, Lund and
/// Thorup, 2007), which favours heavy edges. The copies of an edge count as one. `heap` is scratch
/// space.
void choose_by_weight(const Random& random, const NeighbourList& list, Time cutoff,
                      std::span<NodeId> chosen, std::span<float> weights,
                      std::vector<WeightedEdge>& heap) {
  const bool takes_all = list.size() == chosen.size();
  heap.clear();
  for (std::size_t next = 0; next < list.size();) {
    WeightedEdge edge{0, list.sources[next], 0};
    for (; next < list.size() && list.sources[next] == edge.source; ++next)
      edge.weight += list.time(next) < cutoff ? list.weight(next) : 0;
    if (edge.weight == 0) continue;
    if (!takes_all) edge.key = (random.uniform(edge.source) + 0x1p-24F) / edge.weight;
    if (heap.size() <= chosen.size()) {
      heap.push_back(edge);
      if (heap.size() > chosen.size()) std::make_heap(heap.begin(), heap.end());
    } else if (edge < heap.front()) {
      std::pop_heap(heap.begin(), heap.end());
      heap.back() = edge;
      std::push_heap(heap.begin(), heap.end());
    }
  }
  // The first edge that is not chosen sets the least weight, which makes the estimate unbiased.
  const std::size_t spare = heap.size() > chosen.size() ? 1 : 0;
  const float least = spare > 0 ? 1 / heap.front().key : 0;
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    const bool is_used = i + spare < heap.size();
    chosen[i] = is_used ? heap[i + spare].source : list.sources.back();
    weights[i] = is_used ? std::max(heap[i + spare].weight, least) : 0;
  }
}

}  // namespace

template <class Scratch, class Visit>
void Draw::for_each_list(bool also_in_memory, const Visit& visit) const {
  const ListLayout layout = graph_->edges[relation_].layout;
  parallel_for(also_in_memory ? targets_.size() : 0, kTargetGrain, [&](Range range) {
    std::vector<Scratch> scratch;
    for (std::size_t i = range.begin; i < range.end; ++i) {
      if (i + kLookAhead < range.end) __builtin_prefetch(lists_[i + kLookAhead]);
      if (lists_[i] != nullptr) visit(i, layout.view(lists_[i], degrees_[i]), scratch);
    }
  });
  if (!graph_->disk_lists) return;
  std::vector<Scratch> scratch;
  graph_->disk_lists->visit(
      *graph_, relation_, targets_,
      [&](std::size_t i, const NeighbourList& list) { visit(i, list, scratch); });
}

std::size_t Draw::plan(const Graph& graph, std::size_t relation, std::span<const NodeId> targets,
                       const Hop& hop) {
  graph_ = &graph;
  relation_ = relation;
  sampling_ = hop.sampling;
  cutoff_ = graph.selection.periods.start(hop.period);
  targets_ = targets;
  starts_.reset(targets.size() + 1);
  lists_.reset(targets.size());
  degrees_.reset(targets.size());
  const InEdges& edges = graph.edges[relation];
  const std::size_t fanout = hop.fanouts[relation];
  starts_[0] = 0;
  parallel_for(targets.size(), 8 * kTargetGrain, [&](Range range) {
    for (std::size_t i = range.begin; i < range.end; ++i) {
      if (i + kLookAhead < range.end) edges.prefetch(targets[i + kLookAhead]);
      degrees_[i] = edges.degree(targets[i]);
      lists_[i] = edges.has(targets[i]) ? edges.of(targets[i]).data() : nullptr;
      starts_[i + 1] = sampling_ == Sampling::expansion_aware ? 0 : std::min(degrees_[i], fanout);
    }
  });
  if (sampling_ == Sampling::expansion_aware) {
    for_each_list(true, [&](std::size_t i, const NeighbourList& list, auto&) {
      if (!graph.placement.is_own(graph.schema.relations[relation].target, targets[i])) return;
      const std::size_t own =
          std::ranges::count_if(list.sources, [&](NodeId node) { return is_own_source(node); });
      starts_[i + 1] = own + std::min(list.size() - own, fanout);
    });
  }
  std::inclusive_scan(starts_.begin(), starts_.end(), starts_.begin());
  weights_.reset(has_weights() ? starts_[targets.size()] : 0);
  return starts_[targets.size()];
}

bool Draw::is_own_source(NodeId node) const {
  return graph_->placement.is_own(graph_->schema.relations[relation_].source, node);
}

void Draw::run(const Random& random) const {
  // Under LABOR, a node has the same random number in all the relations that it is a source of.
  const Random stream = random.fork(
      sampling_ == Sampling::labor ? graph_->schema.relations[relation_].source : relation_);
  if (has_weights()) return run_weighted(stream);
  if (sampling_ == Sampling::uniform) {
    parallel_for(targets_.size(), kTargetGrain, [&](Range range) { run_uniform(stream, range); });
  }
  if (starts_[targets_.size()] == 0) return;
  const bool also_in_memory = sampling_ != Sampling::uniform;
  for_each_list(also_in_memory, [&](std::size_t i, const NeighbourList& edges, auto& scratch) {
    const List list = edges.sources;
    if (chosen(i).empty()) return;
    if (sampling_ == Sampling::expansion_aware) {
      choose_expansion_aware(stream, i, list, scratch);
    } else if (chosen(i).size() == list.size()) {
      std::ranges::copy(list, chosen(i).begin());
    } else if (sampling_ == Sampling::labor) {
      choose_smallest(stream, list, chosen(i), scratch);
    } else {
      choose_places(stream.fork(targets_[i]), list.size(), chosen(i));
      for (NodeId& entry : chosen(i)) entry = list[entry];
    }
  });
}

void Draw::run_weighted(const Random& random) const {
  if (weights_.size() == 0) return;
  for_each_list<WeightedEdge>(true, [&](std::size_t i, const NeighbourList& list, auto& heap) {
    choose_by_weight(sampling_ == Sampling::labor ? random : random.fork(targets_[i]), list,
                     cutoff_, chosen(i), weights(i), heap);
  });
}

std::size_t Draw::compact(const HiddenLinks* hidden, NodeId* first) {
  const Relation& relation = graph_->schema.relations[relation_];
  weights_.reset(starts_[targets_.size()]);
  parallel_for(targets_.size(), 4 * kTargetGrain, [&](Range range) {
    for (std::size_t i = range.begin; i < range.end; ++i) {
      const std::span<const NodeId> sources = chosen(i);
      const std::span<float> factors = weights(i);
      if (!has_weights() && !sources.empty())
        std::ranges::fill(factors, float(degrees_[i]) / float(sources.size()));
      for (std::size_t j = 0; hidden != nullptr && j < sources.size(); ++j)
        factors[j] = hidden->contains(relation, sources[j], targets_[i]) ? 0 : factors[j];
    }
  });
  std::size_t kept = 0;
  for (std::size_t i = 0, edge = 0; i < targets_.size(); ++i) {
    for (; edge < starts_[i + 1]; ++edge) {
      first[kept] = result_[edge];
      weights_[kept] = weights_[edge];
      kept += weights_[edge] > 0 ? 1 : 0;
    }
    starts_[i + 1] = kept;
    degrees_[i] = kept - starts_[i];
  }
  weights_.shrink(kept);
  result_ = {first, kept};
  return kept;
}

/// Handles the lists in memory as a pipeline: it chooses a target's positions in its list and
/// prefetches them, and reads the neighbours there `kLookAhead` targets later.
void Draw::run_uniform(const Random& random, Range range) const {
  for (std::size_t i = range.begin; i < range.end + kLookAhead; ++i) {
    if (i < range.end && lists_[i] != nullptr) {
      const std::span<NodeId> places = chosen(i);
      if (places.size() == degrees_[i]) {
        std::iota(places.begin(), places.end(), 0);
      } else {
        choose_places(random.fork(targets_[i]), degrees_[i], places);
      }
      for (const NodeId place : places.first(std::min(places.size(), kLookAhead))) {
        __builtin_prefetch(lists_[i] + place);
      }
    }
    const NodeId* list = i < range.begin + kLookAhead ? nullptr : lists_[i - kLookAhead];
    if (list == nullptr) continue;
    for (NodeId& entry : chosen(i - kLookAhead)) entry = list[entry];
  }
}

void Draw::choose_expansion_aware(const Random& random, std::size_t i, List list,
                                  std::vector<std::uint64_t>& others) const {
  others.clear();
  const auto ends = std::ranges::partition_copy(list, chosen(i).begin(), std::back_inserter(others),
                                                [&](NodeId node) { return is_own_source(node); });
  const std::span<NodeId> rest(ends.out1, chosen(i).end());
  choose_places(random.fork(targets_[i]), others.size(), rest);
  for (NodeId& entry : rest) entry = static_cast<NodeId>(others[entry]);
}

}  // namespace rondo::gnn
