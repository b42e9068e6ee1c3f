// Counts triangles in the order of degrees (Chiba and Nishizeki, 1985). Each edge is directed
// towards its end of higher degree, which keeps all lists short and finds each triangle once.
#include "core/ranked_set.hpp"
#include "gnn/analyze/algorithms.hpp"

namespace rondo::gnn {
namespace {

Lists direct_upwards(const Lists& undirected) {
  Lists upwards(undirected.nodes(), undirected.entries(), /*has_weights=*/false, undirected.disk());
  const auto rank_of = [&](std::size_t node) { return std::pair(undirected.degree(node), node); };
  std::vector<NodeId> higher;
  undirected.for_each_slice(Lists::kSliceEntries, [&](const Slice& slice) {
    for (std::size_t node = slice.nodes.begin; node < slice.nodes.end; ++node) {
      higher.clear();
      std::ranges::copy_if(slice.of(node), std::back_inserter(higher),
                           [&](NodeId other) { return rank_of(other) > rank_of(node); });
      upwards.append({higher});
    }
  });
  upwards.finish();
  return upwards;
}

}  // namespace

std::vector<std::uint64_t> count_triangles(Lists undirected, const ListSpace& space) {
  const Lists upwards = direct_upwards(Lists(std::move(undirected)));
  std::vector<std::uint64_t> counts(upwards.nodes());
  const auto add = [&](NodeId node, std::uint64_t count) {
    if (count > 0) std::atomic_ref(counts[node]).fetch_add(count, std::memory_order_relaxed);
  };
  std::vector<RankedSet> marks(thread_count(), RankedSet(upwards.nodes()));
  // A triangle's middle node needs its list in memory. From disk, a window of those is held at a
  // time, while the next one is read.
  const std::size_t window =
      space.disk != nullptr ? space.window_bytes / 2 / sizeof(NodeId) : upwards.entries();
  upwards.for_each_slice(window, [&](const Slice& middles) {
    upwards.for_each([&](std::size_t thread, NodeId lowest, std::span<const NodeId> list) {
      RankedSet& neighbours = marks[thread];
      neighbours.insert(list);
      std::uint64_t own = 0;
      for (const NodeId middle : list) {
        if (!middles.nodes.contains(middle)) continue;
        std::uint64_t found = 0;
        for (const NodeId highest : middles.of(middle)) {
          if (!neighbours.contains(highest)) continue;
          add(highest, 1);
          ++found;
        }
        add(middle, found);
        own += found;
      }
      add(lowest, own);
      for (const NodeId node : list) neighbours.erase(node);
    });
  });
  return counts;
}

}  // namespace rondo::gnn
