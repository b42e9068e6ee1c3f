// Direction-optimising breadth-first search (Beamer, Asanović and Patterson, 2012). A small
// frontier visits its out-edges. A large one lets each unreached node look for an in-edge from it
// instead, which ends at the first that it finds.
#include "core/ranked_set.hpp"
#include "gnn/analyze/algorithms.hpp"

namespace rondo::gnn {

std::vector<std::uint32_t> search_breadth_first(const Lists& out, const Lists& in, NodeId source) {
  constexpr std::size_t large_share = 20;
  std::vector<std::uint32_t> hops(out.nodes(), kUnreached);
  hops[source] = 0;
  std::vector<NodeId> frontier{source};
  Frontier next;
  RankedSet members(out.nodes());
  for (std::uint32_t hop = 1; !frontier.empty(); ++hop, next.move_to(frontier)) {
    std::size_t edges = 0;
    for (const NodeId node : frontier) edges += out.degree(node);
    if (large_share * edges <= out.entries() + out.nodes()) {
      out.for_each_of(frontier, [&](std::size_t thread, NodeId, std::span<const NodeId> list) {
        for (const NodeId node : list) {
          const std::atomic_ref own(hops[node]);
          if (own.load(std::memory_order_relaxed) == kUnreached && own.exchange(hop) == kUnreached)
            next.add(thread, node);
        }
      });
      continue;
    }
    members.clear();
    members.insert(frontier);
    in.for_each([&](std::size_t thread, NodeId node, std::span<const NodeId> list) {
      if (hops[node] != kUnreached ||
          std::ranges::none_of(list, [&](NodeId other) { return members.contains(other); }))
        return;
      hops[node] = hop;
      next.add(thread, node);
    });
  }
  return hops;
}

}  // namespace rondo::gnn
