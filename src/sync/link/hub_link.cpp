// The link of a site that is a job of its own. The hub keeps the outcome of every round, so a site
// that has been away goes through the same rounds as the others did, only later:
//
//   - It skips the steps on which the others went on without it.
//   - It trains again on those that a killed job of its own had contributed after the checkpoint.
//     It then subtracts what that job sent, and so recovers what was still unsent.
//
// Thus each change counts once, and all sites make the same decisions from the same outcomes.
#include <charconv>

#include <fmt/ranges.h>

#include "core/hash.hpp"
#include "core/log.hpp"
#include "core/stop.hpp"
#include "sync/hub/client.hpp"
#include "sync/link/link.hpp"

namespace rondo::sync {
namespace {

/// After a request to stop, a site waits this long for a round, in order to save a checkpoint.
constexpr double kSecondsToFinishARound = 15;
/// A site waits this long for the hub to confirm its end, or for a hub that is away at a stop.
constexpr double kSecondsForAbsentHub = 3;
/// A shorter wait for other sites is not logged.
constexpr double kSecondsWorthTelling = 2;

/// Holds what a checkpoint keeps of the link. With it, a resumed site needs the hub only for
/// rounds.
struct SavedLink {
  struct Kept {
    static auto fields(auto& self) { return std::tie(self.offer_hash, self.answer); }

    std::uint64_t offer_hash = 0;
    std::vector<Bytes> answer;
  };
  static auto fields(auto& self) { return std::tie(self.run, self.site, self.topics); }

  static SavedLink parse(const std::string& hex) {
    Bytes bytes(hex.size() / 2);
    for (std::size_t i = 0; i < bytes.size(); ++i) {
      unsigned char byte = 0;
      wire::require_well_formed(std::from_chars(&hex[2 * i], &hex[2 * i + 2], byte, 16).ec ==
                                std::errc());
      bytes[i] = std::byte{byte};
    }
    return wire::decode<SavedLink>(bytes);
  }
  std::string hex() const { return fmt::format("{:02x}", fmt::join(wire::encode(*this), "")); }

  std::uint64_t run = 0;
  std::string site;
  std::map<std::string, Kept> topics{};
};

class HubLink final : public Link {
 public:
  HubLink(const comm::Communicator& site, const HubOptions& options)
      : Link(site),
        memory_(options.memory.empty() ? SavedLink{0, options.site}
                                       : SavedLink::parse(options.memory)) {
    if (!hub::is_site_name(options.site))
      throw bad_input("--site takes a name of up to {} characters, without spaces",
                      hub::kMaxNameBytes);
    if (memory_.site != options.site)
      throw bad_input("cannot resume: --site was {} and is now {}", memory_.site, options.site);
    comm::on_root(site_, [&] {
      client_ = std::make_unique<hub::Client>(
          options.address, net::Key::read(options.key_path),
          hub::Hello{.site = options.site, .run = memory_.run, .overwrites = options.overwrites});
    });
  }

  std::vector<Bytes> agree(const comm::Topic& topic, const Bytes& offer) override {
    const std::uint64_t hash = comm::broadcast(site_, hash_bytes(offer));
    if (const auto kept = memory_.topics.find(topic.name); kept != memory_.topics.end()) {
      const std::vector<Bytes>& answer = kept->second.answer;
      if (!topic.is_binding || hash == kept->second.offer_hash) return answer;
      comm::on_root(site_, [&] {
        if (topic.rule != comm::Topic::equal)
          throw bad_input("cannot resume: there is a change in {}", topic.name);
        // A later Rondo may have more terms than the one that began the run.
        const auto earlier = wire::decode<comm::Terms>(answer.at(0));
        auto now = wire::decode<comm::Terms>(offer);
        std::erase_if(now, [&](const auto& term) { return !earlier.contains(term.first); });
        comm::require_same_terms(wire::encode(now), "site " + memory_.site, answer.at(0),
                                 "the start of the run");
      });
      return answer;
    }
    std::vector<Bytes> answer;
    std::string told;
    if (client_) client_->ask(hub::Offer{topic, offer});
    const auto take_answer = [&](double seconds) {
      std::optional<hub::ToSite> reply = client_->await_reply(seconds);
      if (reply) answer = std::move(std::get<hub::Answer>(*reply).values);
      return reply.has_value();
    };
    // Other sites may sit in a queue for hours, so only a request to stop ends this wait.
    wait(take_answer, [&](double seconds) {
      const std::string awaited = client_ ? client_->status().awaited : "";
      if (seconds < kSecondsWorthTelling || awaited.empty() || awaited == told) return;
      log::info("waiting for {}, to agree on {}", told = awaited, topic.name);
    });
    share(answer);
    memory_.run = comm::broadcast(site_, client_ ? client_->status().run : 0);
    if (topic.is_needed_on_resume) memory_.topics[topic.name] = {hash, answer};
    return answer;
  }

  LinkSpeed measure() override {
    constexpr std::size_t bytes = 256U << 10U;
    const auto time_probe = [&](std::size_t size) {
      const Stopwatch watch;
      if (client_) client_->ask(hub::Probe{Bytes(size)});
      await_hub([&](double seconds) { return client_->await_reply(seconds).has_value(); });
      return watch.seconds();
    };
    time_probe(bytes);  // This takes TCP past its slow start.
    const double loaded = time_probe(bytes);
    const double idle = std::min(time_probe(0), time_probe(0));
    // On a fast link, the difference of the two times is mostly noise, so it has a lower bound.
    return {idle / 2, bytes / std::max(loaded - idle, loaded / 4), 2};
  }

  Traffic traffic() const override {
    if (!client_) return {};
    const hub::Client::Status status = client_->status();
    return {status.sent_bytes, status.received_bytes};
  }

  void start_after(std::size_t rounds) override {
    Link::start_after(rounds);
    saved_rounds_ = rounds;
    if (client_) client_->follow(rounds);
  }

  bool claim_step(std::size_t step) override {
    if (!history_) learn_history();
    if (step < history_->front.step && !history_->trained.contains(step)) return false;
    trained_.add({step, step + 1});
    return true;
  }

  std::string memory() const override { return memory_.hex(); }

  /// The hub keeps the rounds since the checkpoint before this one, in case this one gets damaged.
  void note_checkpoint() override {
    const std::size_t before = std::exchange(saved_rounds_, rounds());
    if (client_) client_->set_saved(before);
  }

  void finish() override {
    comm::on_root(site_, [&] {
      client_->ask(hub::Goodbye{});
      try {
        if (client_->await_reply(kSecondsForAbsentHub)) return;
      } catch (const Error&) {
        return;  // The hub has gone on to another run, which does not concern this one.
      }
      log::info(
          "the hub has not confirmed this site's end; if it still runs, stop it once all sites "
          "have finished");
    });
  }

 private:
  void learn_history() {
    std::optional<hub::History> history;
    await_hub(
        [&](double seconds) { return (history = client_->await_history(seconds)).has_value(); });
    share(history);
    history_ = std::move(history);
    if (const hub::Front front = history_.value().front; front.rounds > rounds())
      log::info("catching up with the other sites, which have reached step {}", front.step);
  }

  void send(const Contribution& whole) override {
    if (!client_) return;
    posted_updates_ = whole.updates;
    // Only a round that changes the shared weights makes the steps before it count.
    const bool counts_steps = whole.kind.purpose == RoundKind::kExchange;
    client_->post({rounds(), counts_steps ? trained_ : hub::StepSet(), whole});
  }

  Delivery receive(const OnSilence& /*on_silence*/) override {
    std::optional<hub::Closed> closed;
    await_hub([&](double seconds) { return (closed = client_->await_round(seconds)).has_value(); });
    const hub::Front front =
        comm::broadcast(site_, client_ ? client_->status().front : hub::Front());
    if (history_) history_->front = front;
    if (!closed) return {};
    Delivery delivery{std::move(closed->outcome), std::move(closed->earlier_updates)};
    if (closed->is_counted && !delivery.counted) delivery.counted = std::move(posted_updates_);
    return delivery;
  }

  /// Waits as `wait` does, but gives up at a request to stop, or if the hub stays away. It saves
  /// nothing then, since the next job repeats the steps after the last checkpoint.
  void await_hub(const std::function<bool(double)>& advance) {
    std::optional<Stopwatch> since_stop;
    bool has_told = false;
    wait(advance, [&](double seconds) {
      if (comm::max(site_, stop::requested() != stop::Cause::none) && !since_stop)
        since_stop.emplace();
      comm::on_root(site_, [&] {
        const hub::Client::Status status = client_->status();
        const std::optional<Stopwatch>& since_lost = status.since_lost;
        const double limit = site_.limits().timeout_seconds;
        if (!status.awaited.empty() && !std::exchange(has_told, true))
          log::info("waiting for {}, without which the run cannot choose a model", status.awaited);
        if (!status.awaited.empty() && seconds > limit) {
          throw stopped(
              "{} has not come back in {} s (see --timeout); repeat the command with --resume, or "
              "do "
              "so without the hub's flags to go on alone",
              status.awaited, limit);
        }
        if (since_lost && since_lost->seconds() > limit)
          throw stopped(
              "the hub has been out of reach for {} s (see --timeout); repeat the command with "
              "--resume",
              limit);
        if (since_stop &&
            since_stop->seconds() > (since_lost ? kSecondsForAbsentHub : kSecondsToFinishARound))
          throw stopped("stopped while waiting for {}; repeat the command with --resume",
                        since_lost ? "the hub" : "other sites");
      });
    });
  }

  SavedLink memory_;
  std::unique_ptr<hub::Client> client_;  // Only the site's first rank has one.
  std::optional<hub::History> history_;
  hub::StepSet trained_;
  Bytes posted_updates_;
  std::size_t saved_rounds_ = 0;
};

}  // namespace

std::unique_ptr<Link> connect_to_hub(const comm::Communicator& site, const HubOptions& options) {
  return std::make_unique<HubLink>(site, options);
}

}  // namespace rondo::sync
