// Looks links up in a graph's file, whichever split they are in. Each call sweeps once over the
// predicted relations, so it needs no index and no lists in memory. Both functions are collective,
// and return the same on all ranks.
#pragma once

#include "gnn/model/link_scorer.hpp"

namespace rondo::gnn {

struct KnownAnswer {
  std::uint32_t query;  ///< It is an index into the queries.
  NodeId node;

  // NOLINTNEXTLINE(modernize-use-nullptr): The compiler compares the members with 0.
  auto operator<=>(const KnownAnswer&) const = default;
};

/// Returns all nodes that the graph links to these distinct, ascending queries, in ascending order.
std::vector<KnownAnswer> find_answers(GraphFile& file, const LinkScorer& scorer,
                                      std::span<const Query> queries);

/// Returns a random pair of nodes that are not linked for each of `links`, in the same relation and
/// in ascending order. A relation in which nearly all pairs are linked may give fewer.
std::vector<Link> draw_non_links(GraphFile& file, const LinkScorer& scorer,
                                 std::span<const Link> links);

}  // namespace rondo::gnn
