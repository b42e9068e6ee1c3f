// Checks that sorting edges gives the same result however little memory it may use.
#include "gnn/graph/import/edge_sorter.hpp"

#include <set>

#include "support/catch.hpp"
#include "support/helpers.hpp"

namespace rondo::test {

TEST_CASE("edges sort alike in one window and in many", "[graph]") {
  using gnn::Direction;
  const Direction direction = GENERATE(Direction::forward, Direction::reverse, Direction::both);
  const bool keeps_duplicates = GENERATE(false, true);
  const std::size_t window = GENERATE(1, 50, 100'000);
  const TempFolder folder;
  gnn::GraphBuilder builder{folder.path()};
  gnn::NodeDraft& nodes = builder.add_type("node", "");
  nodes.set_count(45, "");
  gnn::EdgeDraft& relation = builder.add_relation(nodes, "edge", nodes, "");

  using Pair = std::pair<gnn::NodeId, gnn::NodeId>;  // The target, then the source.
  std::multiset<Pair> expected;
  const auto expect = [&](Pair pair) {
    if (keeps_duplicates || !expected.contains(pair)) expected.insert(pair);
  };
  std::set<Pair> listed;
  Dice dice(window);
  for (int edge = 0; edge < 600; ++edge) {
    const auto source = static_cast<gnn::NodeId>(dice.below(40));
    const auto target = static_cast<gnn::NodeId>(2 + dice.below(40));
    relation.edges.push_back({source, target});
    listed.emplace(source, target);
    expect(direction == Direction::reverse ? Pair{source, target} : Pair{target, source});
    if (direction == Direction::both && source != target) expect({source, target});
  }

  const gnn::SortedEdges sorted = sort_edges(
      relation, {direction, keeps_duplicates ? gnn::Repeats::kept : gnn::Repeats::ignored, window},
      folder.path());
  std::vector<gnn::NodeId> sources(sorted.sources.size());
  sorted.sources.read(0, sources);
  std::vector<Pair> actual;
  std::vector<std::uint32_t> out_degrees(45);
  for (gnn::NodeId target = 0; target < 45; ++target) {
    for (auto edge = sorted.offsets[target]; edge < sorted.offsets[target + 1]; ++edge) {
      ++out_degrees[actual.emplace_back(target, sources[edge]).second];
    }
  }
  CHECK(std::ranges::equal(actual, expected));
  CHECK(sorted.out_degrees == out_degrees);
  CHECK(sorted.duplicates == 600 - listed.size());
}

TEST_CASE("a spool gives back what it took, from its file and from its end", "[io]") {
  const TempFolder folder;
  io::Spool<std::uint32_t> spool(folder.path());
  for (std::uint32_t value = 0; value < 600'006; ++value) spool.push_back(value);
  std::uint32_t next = 0;
  bool is_in_order = true;
  spool.for_each_chunk(
      [&](std::span<const std::uint32_t> chunk) {
        CHECK(chunk.size() % 3 == 0);
        for (const std::uint32_t value : chunk) is_in_order &= value == next++;
      },
      3);
  CHECK((is_in_order && next == 600'006));
  CHECK(std::filesystem::is_empty(folder.path()));
}

}  // namespace rondo::test
