#include "sync/hub/coordinator.hpp"

#include <numeric>

#include <fmt/ranges.h>

#include "core/hash.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "net/connection.hpp"

namespace rondo::sync::hub {
namespace {

/// A site that is connected, but sends nothing to a round, gets this many deadlines. It may be busy
/// with a validation or a checkpoint.
constexpr double kDeadlinesForBusySite = 20;
// A site that catches up is sent this much ahead of what it has applied.
constexpr std::size_t kRoundsAhead = 16;
constexpr std::size_t kBytesAhead = 16U << 20U;
/// This leaves room in a message for the rest of a round.
constexpr std::size_t kMaxUpdateBytes = net::kMaxMessageBytes - (16U << 20U);

std::vector<std::string> names_of(const std::vector<Journal::SiteState>& sites) {
  std::vector<std::string> names(sites.size());
  std::ranges::transform(sites, names.begin(), &Journal::SiteState::name);
  return names;
}

}  // namespace

Coordinator::Coordinator(Journal& journal, std::size_t sites, double deadline_seconds, Send send)
    : journal_(journal),
      site_count_(sites),
      deadline_seconds_(deadline_seconds),
      send_(std::move(send)) {
  const std::size_t stored = journal.sites().size();
  if (stored > 0 && stored != sites) {
    if (!journal.is_finished() && journal.front().rounds > 0)
      throw bad_input("the hub's run has {} sites, and not {}; {}", stored, sites,
                      advice_for_another_run());
    journal.start_run();
  }
  expect_all_sites();
}

std::string Coordinator::advice_for_another_run() const {
  return fmt::format(
      "for another run, stop all sites and start them with --overwrite, or give the hub another "
      "--state-dir than {}",
      journal_.folder().string());
}

Coordinator::Peer* Coordinator::find(const std::string& site) {
  const auto found =
      std::ranges::find_if(peers_, [&](const auto& entry) { return entry.second.name() == site; });
  return found != peers_.end() ? &found->second : nullptr;
}

std::size_t Coordinator::index_of(const Peer& peer) const {
  const auto found = std::ranges::find(journal_.sites(), peer.name(), &Journal::SiteState::name);
  wire::require_well_formed(found != journal_.sites().end());
  return found - journal_.sites().begin();
}

void Coordinator::receive(PeerId id, std::span<const std::byte> message) {
  try {
    if (!is_admitted(id)) return admit(id, message);
    std::visit(
        [&](auto&& content) { handle(peers_.at(id), std::forward<decltype(content)>(content)); },
        wire::decode<ToHub>(message));
  } catch (const Error& error) {
    if (error.code() != ExitCode::bad_input) throw;
    refuse(id, {error.what()});
  }
  close_round_if_complete();
}

void Coordinator::refuse(PeerId id, const Refusal& refusal) {
  log::info("refusing {}: {}", is_admitted(id) ? "site " + peers_.at(id).name() : "a site",
            refusal.reason);
  send_(id, wire::encode(ToSite(refusal)), /*is_last=*/true);
  peers_.erase(id);
  tell_who_is_absent();
}

void Coordinator::remove(PeerId id, std::string_view reason) {
  if (!is_admitted(id)) return;
  log::info("site {} has left after round {}: {}", peers_.at(id).name(), journal_.front().rounds,
            reason);
  if (peers_.at(id).follows) expected_.erase(peers_.at(id).name());
  peers_.erase(id);
  tell_who_is_absent();
  close_round_if_complete();
}

void Coordinator::admit(PeerId id, std::span<const std::byte> message) {
  wire::Reader start(message);
  start.read_number(0);  // This is the number of `Hello` among the messages.
  if (const std::size_t version = start.read_number(); version != kProtocolVersion) {
    throw bad_input(
        "the site speaks version {} of the protocol, and the hub version {}; install the same "
        "Rondo",
        version, kProtocolVersion);
  }
  const auto hello = std::get<Hello>(wire::decode<ToHub>(message));
  wire::require_well_formed(is_site_name(hello.site));
  if (replaced_jobs_.contains(hello.job))
    throw bad_input("a newer job has joined as site {}", hello.site);
  const std::vector<std::string> known = names_of(journal_.sites());
  const bool is_stranger = !known.empty() && std::ranges::count(known, hello.site) == 0;
  // Before training has begun, a new name takes the place of one that has left, as after a typing
  // mistake. Later, only --overwrite gives up a run, and only if no site is still training.
  const bool is_abandoned =
      journal_.front().rounds == 0
          ? is_stranger && peers_.size() < site_count_
          : hello.overwrites && std::ranges::none_of(peers_, [&](const auto& entry) {
              return entry.second.name() != hello.site;
            });
  if (hello.run == 0 && (journal_.is_finished() || is_abandoned)) {
    while (!peers_.empty())
      refuse(peers_.begin()->first,
             {"the hub has begun another run", /*may_return=*/journal_.front().rounds == 0});
    journal_.start_run();
  }
  if (hello.run != 0 && hello.run != journal_.run()) {
    throw bad_input(
        "the hub's --state-dir does not hold the run of site {}; start the hub with the folder "
        "that "
        "does, or begin a new run with --warm-start from this one's model",
        hello.site);
  }
  if (is_stranger && !journal_.sites().empty()) {
    throw bad_input("the hub's run has the sites {}, and no site {}; {}", fmt::join(known, ", "),
                    hello.site, advice_for_another_run());
  }

  // The hub may not have noticed yet that the site's earlier connection is dead.
  if (const Peer* earlier = find(hello.site);
      earlier != nullptr && earlier->hello.job == hello.job) {
    send_(earlier->id, wire::encode(ToSite(Heartbeat{})), /*is_last=*/true);
    peers_.erase(PeerId{earlier->id});
  } else if (earlier != nullptr) {
    replaced_jobs_.insert(earlier->hello.job);
    refuse(earlier->id,
           {fmt::format("a newer job has joined as site {}; each site needs a name of its own",
                        hello.site)});
  }
  if (peers_.size() == site_count_)
    throw bad_input("the hub has its {} sites already", site_count_);
  peers_[id] = {id, hello};
  log::info("site {} has joined", hello.site);
  send(id, Welcome{journal_.run(), deadline_seconds_});
}

// The next functions deal with topics.

bool Coordinator::keeps_agreement(const Peer& peer, const Offer& offer,
                                  const Journal::Agreed& agreed) {
  if (!offer.topic.is_binding || agreed.offer_hashes.at(index_of(peer)) == hash_bytes(offer.value))
    return true;
  const bool has_begun = journal_.front().rounds > 0;
  if (offer.topic.rule == comm::Topic::equal && (has_begun || peers_.size() > 1)) {
    wire::require_well_formed(agreed.answer.size() == 1);
    try {
      comm::require_same_terms(offer.value, "site " + peer.name(), agreed.answer.front(),
                               "the start of the hub's run");
    } catch (const Error& error) {
      throw bad_input("{}; {}", error.what(), advice_for_another_run());
    }
    return true;
  }
  if (has_begun) {
    throw bad_input("site {} has come back with a change in {}; {}", peer.name(), agreed.topic,
                    advice_for_another_run());
  }
  const Refusal refusal{
      fmt::format("site {} has come back with a change in {}, so all sites start again",
                  peer.name(), agreed.topic),
      /*may_return=*/true};
  for (const std::string& name : names_of(journal_.sites())) {
    if (const Peer* other = find(name); other != nullptr && other != &peer)
      refuse(other->id, refusal);
  }
  journal_.forget_from(offer.topic.name);
  return false;
}

void Coordinator::handle(Peer& peer, Offer offer) {
  comm::require_valid_offer(offer.topic, offer.value);
  wire::require_well_formed(!journal_.sites().empty() || offer.topic.name == kMembersTopic);
  if (const Journal::Agreed* agreed = journal_.find(offer.topic.name);
      agreed != nullptr && keeps_agreement(peer, offer, *agreed))
    return send(peer.id, Answer{agreed->topic, agreed->answer});

  // All sites go through the same topics, unless their commands differ.
  for (const auto& [id, other] : peers_) {
    if (id == peer.id || !other.offer) continue;
    if (other.offer->topic.name != offer.topic.name ||
        other.offer->topic.rule != offer.topic.rule) {
      throw bad_input(
          "site {} is ready to agree on {}, and site {} on {}; give them the same flags",
          peer.name(), offer.topic.name, other.name(), other.offer->topic.name);
    }
    if (offer.topic.rule == comm::Topic::equal)
      comm::require_same_terms(offer.value, "site " + peer.name(), other.offer->value,
                               "site " + other.name());
  }
  peer.offer = std::move(offer);
  settle_offers();
}

void Coordinator::settle_offers() {
  std::map<std::string, Peer*> ready;
  for (auto& [id, peer] : peers_) {
    if (peer.offer) ready[peer.name()] = &peer;
  }
  if (ready.size() < site_count_) {
    std::vector<std::string> absent = names_of(journal_.sites());
    std::erase_if(absent, [&](const std::string& name) { return ready.contains(name); });
    const std::string text = absent.empty() ? count_of(site_count_ - ready.size(), "more site")
                                            : fmt::format("site {}", fmt::join(absent, ", "));
    for (const auto& [name, peer] : ready) send(peer->id, Waiting{text});
    return;
  }

  const comm::Topic topic = ready.begin()->second->offer.value().topic;
  Journal::Agreed agreed{topic.name, {}, {}};
  std::vector<Journal::SiteState> sites = journal_.sites();
  sites.resize(site_count_);
  std::vector<Bytes> offers;
  for (const auto& [name, peer] : ready) {
    // A new topic after the end of a run means that the sites take it further.
    sites[offers.size()].name = name;
    sites[offers.size()].is_finished = false;
    offers.push_back(std::exchange(peer->offer, std::nullopt).value().value);
    agreed.offer_hashes.push_back(hash_bytes(offers.back()));
  }
  agreed.answer = comm::answer_offers(topic, std::move(offers), names_of(sites));
  const ToSite answer = Answer{agreed.topic, agreed.answer};
  journal_.set_sites(std::move(sites));
  journal_.add(std::move(agreed));
  for (const auto& [name, peer] : ready) send(peer->id, answer);
  expect_all_sites();
}

// The rest deals with rounds.

void Coordinator::expect_all_sites() {
  expected_.clear();
  for (const Journal::SiteState& site : journal_.sites()) {
    if (!site.is_finished) expected_.insert(site.name);
  }
  expected_until_ = now_ + deadline_seconds_;
}

void Coordinator::handle(Peer& peer, Follow follow) {
  wire::require_well_formed(!peer.follows);
  const std::size_t site = index_of(peer);
  const Range stored = journal_.rounds();
  if (follow.round < stored.begin) {
    throw bad_input(
        "site {} is at round {}, but had saved round {}; pass --resume and its --model-output-dir, "
        "or, {}",
        peer.name(), follow.round, journal_.sites()[site].saved, advice_for_another_run());
  }
  if (follow.round > stored.end)
    throw bad_input("site {} is at round {}, but the hub's --state-dir ends at round {}",
                    peer.name(), follow.round, stored.end);
  peer.follows = true;
  peer.applied = follow.round;
  peer.advanced_at = now_;
  tell_who_is_absent();
  send(peer.id, History{journal_.front(), journal_.trained().at(site)});
  send_closed_rounds(peer);
}

void Coordinator::handle(Peer& peer, Position position) {
  wire::require_well_formed(peer.follows && position.applied <= journal_.front().rounds &&
                            position.saved <= position.applied);
  for (; peer.applied < position.applied; ++peer.applied) {
    peer.advanced_at = now_;
    if (!peer.sent_bytes.empty()) peer.sent_bytes.pop_front();
  }
  if (position.saved > journal_.sites()[index_of(peer)].saved) {
    std::vector<Journal::SiteState> sites = journal_.sites();
    sites[index_of(peer)].saved = position.saved;
    journal_.set_sites(std::move(sites));
  }
  send_closed_rounds(peer);
}

void Coordinator::handle(Peer& peer, Post post) {
  wire::require_well_formed(peer.follows && post.round <= journal_.front().rounds);
  if (post.round < journal_.front().rounds) return;  // It is late, or has been counted already.
  require_valid(post.contribution);
  bool is_first = !peer.post;
  for (const auto& [id, other] : peers_) {
    if (id == peer.id || !other.post) continue;
    is_first = false;
    if (other.post->contribution.kind == post.contribution.kind) continue;
    throw bad_input("in round {}, site {} has come to {}, and site {} to {}", post.round + 1,
                    peer.name(), post.contribution.kind.describe(), other.name(),
                    other.post->contribution.kind.describe());
  }
  if (is_first) round_opened_at_ = now_;
  peer.post = std::move(post);
  expected_.erase(peer.name());
  tell_who_is_absent();
}

void Coordinator::tell_who_is_absent() {
  std::vector<std::string> absent = names_of(journal_.sites());
  std::erase_if(absent, [&](const std::string& name) {
    const Peer* const peer = find(name);
    return peer != nullptr && peer->follows;
  });
  const Waiting waiting{absent.empty() ? "" : fmt::format("site {}", fmt::join(absent, ", "))};
  for (const auto& [id, peer] : peers_) {
    if (peer.post && peer.post->contribution.kind.needs_all) send(id, waiting);
  }
}

void Coordinator::handle(Peer& peer, Goodbye /*goodbye*/) {
  std::vector<Journal::SiteState> sites = journal_.sites();
  Journal::SiteState& site = sites[index_of(peer)];
  site.is_finished = true;
  site.saved = std::max(site.saved, peer.applied);
  journal_.set_sites(std::move(sites));
  log::info("site {} has finished", peer.name());
  is_finished_ = journal_.is_finished();
  expected_.erase(peer.name());
  send_(peer.id, wire::encode(ToSite(Echo{})), /*is_last=*/true);
  peers_.erase(PeerId{peer.id});
}

bool Coordinator::is_awaited(const Peer& peer) const {
  const std::size_t open = journal_.front().rounds;
  return peer.follows && !peer.post && (peer.next_round() == open || peer.applied + 1 >= open);
}

void Coordinator::set_time(double seconds) {
  now_ = seconds;
  if (now_ > expected_until_) expected_.clear();
  const double limit = kDeadlinesForBusySite * deadline_seconds_;
  const bool is_open =
      std::ranges::any_of(peers_, [](const auto& entry) { return entry.second.post.has_value(); });
  for (auto next = peers_.begin(); is_open && next != peers_.end();) {
    const Peer& peer = (next++)->second;
    if (is_awaited(peer) && now_ > std::max(round_opened_at_, peer.advanced_at) + limit)
      refuse(peer.id,
             {fmt::format("the others have waited {} s for site {}, and go on", limit, peer.name()),
              /*may_return=*/true});
  }
  close_round_if_complete();
}

void Coordinator::close_round_if_complete() {
  std::vector<const Contribution*> contributions(site_count_);
  for (const auto& [id, peer] : peers_) {
    if (is_awaited(peer)) return;
    if (peer.post) contributions[index_of(peer)] = &peer.post->contribution;
  }
  const auto first = std::ranges::find_if(contributions, std::identity());
  if (first == contributions.end() || !expected_.empty()) return;
  if ((*first)->kind.needs_all && std::ranges::count(contributions, nullptr) > 0) return;

  Journal::Round round{merge_round(contributions), {}, journal_.trained()};
  // A site that catches up gets the outcome and its own earlier message together.
  const auto size_of = [](const Contribution* one) {
    return one != nullptr ? one->updates.size() : 0;
  };
  const std::size_t bytes =
      round.outcome.updates.size() + size_of(std::ranges::max(contributions, {}, size_of));
  if (bytes > kMaxUpdateBytes) {
    const std::string reason =
        fmt::format("a round of {} MiB is above the limit of {} MiB; use a --codec that sends less",
                    bytes >> 20U, kMaxUpdateBytes >> 20U);
    while (!peers_.empty()) refuse(peers_.begin()->first, {reason});
    return;
  }
  round.sent.resize(site_count_);
  for (auto& [id, peer] : peers_) {
    std::optional<Post> post = std::exchange(peer.post, std::nullopt);
    if (!post) continue;
    round.sent[index_of(peer)] = {peer.hello.job, std::move(post->contribution.updates)};
    for (const Range steps : post->trained.ranges) round.trained[index_of(peer)].add(steps);
  }
  journal_.add(std::move(round));
  for (auto& [id, peer] : peers_) send_closed_rounds(peer);
}

void Coordinator::send_closed_rounds(Peer& peer) {
  while (peer.follows && peer.next_round() < journal_.front().rounds &&
         peer.sent_bytes.size() < kRoundsAhead &&
         std::reduce(peer.sent_bytes.begin(), peer.sent_bytes.end()) < kBytesAhead) {
    const std::shared_ptr<const Journal::Round> round = journal_.read(peer.next_round());
    const std::optional<Journal::Sent>& sent = round->sent.at(index_of(peer));
    Closed closed{peer.next_round(), journal_.front(), round->outcome, sent.has_value()};
    if (sent && sent->job != peer.hello.job) closed.earlier_updates = sent->updates;
    const Bytes message = wire::encode(ToSite(std::move(closed)));
    peer.sent_bytes.push_back(message.size());
    send_(peer.id, message, /*is_last=*/false);
  }
}

}  // namespace rondo::sync::hub
