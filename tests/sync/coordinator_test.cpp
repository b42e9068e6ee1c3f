// Drives the hub's deadlines with a clock of the test's own.
#include "sync/hub/coordinator.hpp"

#include "support/catch.hpp"
#include "support/helpers.hpp"

namespace rondo::test {
namespace {

namespace hub = sync::hub;

/// A hub with a deadline of 30 s, at which the sites "0" and "1" have met and follow the rounds.
struct TwoSites {
  TwoSites() {
    for (const std::uint64_t site : {0, 1})
      say(site, hub::Hello{.site = std::to_string(site), .job = site});
    for (const std::uint64_t site : {0, 1}) say(site, hub::Offer{{hub::kMembersTopic}, {}});
    for (const std::uint64_t site : {0, 1}) say(site, hub::Follow{});
    coordinator.set_time(100);
  }

  void say(std::uint64_t peer, const hub::ToHub& message) {
    coordinator.receive(peer, wire::encode(message));
  }
  void post(std::uint64_t peer, bool needs_all) {
    say(peer, hub::Post{.contribution = {{.purpose = "validation", .needs_all = needs_all}, 0.5}});
  }

  TempFolder folder;
  hub::Journal journal{folder.path()};
  std::map<std::uint64_t, hub::ToSite> latest;
  hub::Coordinator coordinator{journal, 2, 30,
                               [this](std::uint64_t peer, const Bytes& message, bool) {
                                 latest[peer] = wire::decode<hub::ToSite>(message);
                               }};
};

TEST_CASE("a round goes on without a site that stays busy", "[sync]") {
  TwoSites sites;
  sites.post(0, /*needs_all=*/false);
  sites.coordinator.set_time(699);
  CHECK(sites.journal.front().rounds == 0);
  sites.coordinator.set_time(701);
  CHECK(std::get<hub::Closed>(sites.latest[0]).outcome.members == std::vector<std::uint32_t>{0});
  CHECK(std::get<hub::Refusal>(sites.latest[1]).may_return);
}

TEST_CASE("a round that needs all sites admits one that comes back hours later", "[sync]") {
  TwoSites sites;
  sites.post(0, /*needs_all=*/true);
  sites.coordinator.remove(1, "it has closed the connection");
  CHECK(std::get<hub::Waiting>(sites.latest[0]).text == "site 1");
  sites.coordinator.set_time(20'000);
  sites.say(2, hub::Hello{.site = "1", .job = 2, .run = sites.journal.run()});
  sites.say(2, hub::Follow{});
  CHECK(std::get<hub::Waiting>(sites.latest[0]).text.empty());
  sites.coordinator.set_time(20'001);
  sites.post(2, /*needs_all=*/true);
  CHECK(std::get<hub::Closed>(sites.latest[2]).outcome.members == std::vector<std::uint32_t>{0, 1});
}

}  // namespace
}  // namespace rondo::test
