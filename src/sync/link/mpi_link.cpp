// The link between the sites of one MPI job. Each site's first rank sends its message to those of
// all other sites, and merges what it gets. That takes one trip across the link, where a hub takes
// two, but a site's traffic grows with the number of sites.
#include "core/timer.hpp"
#include "sync/link/link.hpp"

namespace rondo::sync {
namespace {

class MpiLink final : public Link {
 public:
  explicit MpiLink(const comm::Sites& sites)
      : Link(sites.here.world), sites_(sites), sends_(peers_of(sites)), receives_(sends_.comm()) {}

  std::vector<Bytes> agree(const comm::Topic& topic, const Bytes& offer) override {
    start_exchange(offer);
    finish_exchange();
    std::vector<Bytes> answer;
    comm::together(sites_.job.world, [&] {
      if (site_.is_root()) answer = comm::answer_offers(topic, std::move(messages_), sites_.names);
    });
    share(answer);
    return answer;
  }

  void poll() override { advance(); }

  LinkSpeed measure() override {
    constexpr std::size_t bytes = 1U << 20U;
    constexpr int pings = 4;
    const Traffic before = traffic_;
    const auto time_exchange = [&](std::size_t size) {
      const Stopwatch watch;
      start_exchange(Bytes(size));
      finish_exchange();
      return watch.seconds();
    };
    time_exchange(bytes);  // This takes TCP past its slow start.
    const double loaded = time_exchange(bytes);
    time_exchange(0);  // This brings the sites into step.
    double idle = 0;
    for (int ping = 0; ping < pings; ++ping) idle += time_exchange(0) / pings;
    traffic_ = before;
    // On a fast link, the difference of the two times is mostly noise, so it has a lower bound.
    return {idle, bytes / std::max(loaded - idle, loaded / 4)};
  }

  Traffic traffic() const override { return traffic_; }

 private:
  /// Collective over the job. Returns the ranks that have the same rank in their site as this one.
  /// Messages travel in chunks that MPI sends eagerly. A longer one would cost another round trip.
  static comm::Communicator peers_of(const comm::Sites& sites) {
    const comm::Communicator& job = sites.job.world;
    return job.split(sites.here.world.rank(), static_cast<int>(sites.index))
        .with({job.limits().timeout_seconds, comm::kEagerBytes});
  }

  void send(const Contribution& whole) override { start_exchange(wire::encode(whole)); }

  Delivery receive(const OnSilence& on_silence) override {
    finish_exchange(on_silence);
    if (!site_.is_root()) return {};
    std::vector<Contribution> all;
    for (const Bytes& message : std::exchange(messages_, {}))
      all.push_back(wire::decode<Contribution>(message));
    Outcome outcome = merge_round(all);
    return {std::move(outcome), std::move(all[sites_.index].updates)};
  }

  template <class Visit>
  void for_each_peer(const Visit& visit) const {
    for (int site = 0; std::cmp_less(site, sites_.count()); ++site) {
      if (std::cmp_not_equal(site, sites_.index)) visit(site);
    }
  }

  void start_exchange(Bytes message) {
    if (!site_.is_root()) return;
    messages_.assign(sites_.count(), {});
    const Bytes& own = messages_[sites_.index] = std::move(message);
    sizes_[sites_.index] = own.size();
    for_each_peer([&](int peer) {
      receives_.receive(std::as_writable_bytes(std::span(&sizes_[peer], 1)), peer);
      sends_.send(std::as_bytes(std::span(&sizes_[sites_.index], 1)), peer);
      sends_.send(own, peer);
      traffic_.sent += sizeof(std::uint64_t) + own.size();
    });
    awaits_sizes_ = true;
  }

  /// Returns true once the exchange is complete.
  bool advance() {
    if (awaits_sizes_ && receives_.done()) {
      awaits_sizes_ = false;
      for_each_peer([&](int peer) {
        messages_[peer].resize(sizes_[peer]);
        receives_.receive(messages_[peer], peer);
        traffic_.received += sizeof(std::uint64_t) + sizes_[peer];
      });
    }
    return sends_.done() && !awaits_sizes_ && receives_.done();
  }

  void finish_exchange(const OnSilence& on_silence = {}) {
    const auto advance_for = [&](double seconds) {
      const Stopwatch watch;
      site_.wait_until([&] { return advance() || watch.seconds() > seconds; });
      return advance();
    };
    wait(advance_for, [&](double seconds) {
      if (comm::max(site_, is_silent()) && on_silence) on_silence();
      const double limit = site_.limits().timeout_seconds;
      if (seconds > limit)
        throw comm::Timeout(failure("waited {} s for another site (see --timeout)", limit));
    });
  }

  const comm::Sites& sites_;
  // These two have an entry for each site. A message's size travels ahead of it.
  std::vector<std::uint64_t> sizes_ = std::vector<std::uint64_t>(sites_.count());
  std::vector<Bytes> messages_;
  bool awaits_sizes_ = false;
  Traffic traffic_;
  comm::Transfers sends_;
  comm::Transfers receives_;
};

}  // namespace

std::unique_ptr<Link> connect_within_job(const comm::Sites& sites) {
  return std::make_unique<MpiLink>(sites);
}

}  // namespace rondo::sync
