// Merges the contributions to a round, with and without an absent site.
#include "sync/link/round.hpp"

#include "support/catch.hpp"
#include "sync/hub/protocol.hpp"

namespace rondo::test {
namespace {

sync::Contribution contribution_of(const sync::RoundKind& kind, double share,
                                   const std::vector<sync::SparseUpdate>& updates) {
  sync::Contribution contribution{kind, share};
  for (const sync::SparseUpdate& update : updates)
    sync::pack(update, sync::codec_named(kind.codec), contribution.updates);
  return contribution;
}

std::vector<sync::SparseUpdate> updates_of(const sync::Outcome& outcome) {
  std::vector<sync::SparseUpdate> updates;
  sync::for_each_update(outcome.updates, outcome.kind.parts, outcome.kind.codec_of_outcome(),
                        [&](const sync::SparseUpdate& update) { updates.push_back(update); });
  return updates;
}

TEST_CASE("a round makes up for an absent site", "[sync]") {
  for (const bool averages : {false, true}) {
    const sync::RoundKind kind{
        .purpose = "exchange", .parts = {{2, 1}, {9, 1}}, .averages = averages};
    const auto first = contribution_of(kind, 0.125, {{0, 1, {}, {8, 0}}, {1, 1, {2, 5}, {4, 8}}});
    const auto third = contribution_of(kind, 0.375, {{0, 1, {}, {0, 8}}, {1, 1, {5}, {16}}});
    const sync::Outcome outcome =
        sync::merge_round(std::array<const sync::Contribution*, 3>{&first, nullptr, &third});
    const std::vector<sync::SparseUpdate> merged = updates_of(outcome);
    CHECK(outcome.members == std::vector<std::uint32_t>{0, 2});
    CHECK(merged.at(0).values ==
          (averages ? std::vector<float>{2, 6} : std::vector<float>{16, 16}));
    CHECK(merged.at(1).ids == std::vector<RowId>{2, 5});
    CHECK(merged.at(1).values ==
          (averages ? std::vector<float>{4, 14} : std::vector<float>{8, 48}));
  }
}

TEST_CASE("a compressed outcome has no more dense values than one site sends", "[sync]") {
  const sync::RoundKind kind{"exchange", 0, {{16, 1}}, "topk", 0.125, true, true};
  std::vector<sync::Contribution> all;
  for (RowId site = 0; site < 8; ++site)
    all.push_back(
        contribution_of(kind, 0.125, {{0, 1, {site, site + 8}, {1, static_cast<float>(site)}}}));
  CHECK(updates_of(sync::merge_round(all)).at(0).ids == std::vector<RowId>{14, 15});
}

TEST_CASE("weights that are not finite are refused before they reach other sites", "[sync]") {
  const sync::RoundKind kind{.purpose = "exchange", .parts = {{2, 1}}};
  CHECK_NOTHROW(sync::require_valid(contribution_of(kind, 1, {{0, 1, {}, {1, 2}}})));
  CHECK_THROWS_AS(sync::require_valid(contribution_of(kind, 1, {{0, 1, {}, {1, std::nanf("")}}})),
                  Error);
}

TEST_CASE("a set of steps joins the ranges that touch", "[sync]") {
  sync::hub::StepSet steps;
  for (const Range range : {Range{8, 9}, Range{0, 2}, Range{4, 6}, Range{2, 5}}) steps.add(range);
  CHECK(steps.ranges == std::vector<Range>{{0, 6}, {8, 9}});
  CHECK((steps.contains(5) && !steps.contains(6) && steps.contains(8) && !steps.contains(9)));
}

}  // namespace
}  // namespace rondo::test
