#include "gnn/train/links/known_links.hpp"

namespace rondo::gnn {
namespace {

/// Collective. Calls `visit(link)` on each host's first rank for each edge that it has of the
/// relations for which `is_wanted(index)` holds. An undirected edge comes in both directions.
void for_each_edge(GraphFile& file, const LinkScorer& scorer, const auto& is_wanted,
                   const auto& visit) {
  for (std::uint32_t index = 0; index < scorer.relations().all.size(); ++index) {
    if (!is_wanted(index)) continue;
    file.read_lists(scorer.relations().all[index],
                    [&](NodeId target, std::span<const NodeId> sources) {
                      for (const NodeId source : sources) visit(Link{index, source, target});
                    });
  }
}

template <class T>
void sort_distinct(std::vector<T>& values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

}  // namespace

std::vector<KnownAnswer> find_answers(GraphFile& file, const LinkScorer& scorer,
                                      std::span<const Query> queries) {
  if (queries.empty()) return {};
  // Most edges have no anchor among the queries, which a bit set tells fastest.
  RankedSet anchors(std::ranges::max(file.schema().types, {}, &NodeType::nodes).nodes);
  for (const Query& query : queries) anchors.insert(query.anchor);
  std::vector<KnownAnswer> answers;
  const auto note = [&](Query query, NodeId answer) {
    if (!anchors.contains(query.anchor)) return;
    const auto found = std::ranges::lower_bound(queries, query);
    if (found != queries.end() && *found == query)
      answers.push_back({static_cast<std::uint32_t>(found - queries.begin()), answer});
  };
  const Range relations{queries.front().kind / 2, queries.back().kind / 2 + 1};
  for_each_edge(
      file, scorer, [&](std::size_t index) { return relations.contains(index); },
      [&](const Link& link) {
        if (scorer.relations().is_symmetric) return note({0, link.target}, link.source);
        scorer.for_each_query(link, note);
      });
  answers = file.join_over_hosts(std::move(answers));
  sort_distinct(answers);
  return answers;
}

std::vector<Link> draw_non_links(GraphFile& file, const LinkScorer& scorer,
                                 std::span<const Link> links) {
  constexpr std::size_t most_attempts = 16;
  const std::vector<NodeType>& types = file.schema().types;
  std::vector<Link> result;
  std::vector<Link> pending(links.begin(), links.end());
  for (std::size_t attempt = 0; attempt < most_attempts && !pending.empty(); ++attempt) {
    const Random random = Random(0).fork("non-links").fork(attempt);
    for (std::size_t counter = 0; Link & pair : pending) {
      const Relation& relation = scorer.relation_of(pair);
      const bool skips_loop = scorer.excludes_anchor({2 * pair.relation, 0});
      pair.source = static_cast<NodeId>(random.below(counter++, types[relation.source].nodes));
      pair.target = static_cast<NodeId>(
          random.below(counter++, types[relation.target].nodes - (skips_loop ? 1 : 0)));
      if (skips_loop && pair.target >= pair.source) ++pair.target;
    }
    std::ranges::sort(pending);
    std::vector<Link> linked;
    for_each_edge(
        file, scorer,
        [&](std::uint32_t index) {
          return std::ranges::binary_search(pending, index, {}, &Link::relation);
        },
        [&](const Link& link) {
          if (std::ranges::binary_search(pending, link)) linked.push_back(link);
        });
    linked = file.join_over_hosts(std::move(linked));
    sort_distinct(linked);
    for (const Link& pair : std::exchange(pending, {}))
      (std::ranges::binary_search(linked, pair) ? pending : result).push_back(pair);
  }
  std::ranges::sort(result);
  return result;
}

}  // namespace rondo::gnn
