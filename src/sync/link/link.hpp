// The slow link between sites, as the training code sees it. Only a site's first rank uses the
// network: it gathers its site's message, and broadcasts the answer. mpi_link.cpp connects the
// sites of one job, and hub_link.cpp connects a site to a hub.
#pragma once

#include "comm/sites.hpp"
#include "net/socket.hpp"
#include "sync/link/round.hpp"

namespace rondo::sync {

struct LinkSpeed {
  double latency = 0;  ///< A message takes at least this many seconds, one way.
  double bytes_per_second = 0;
  double hops = 1;  ///< A round takes this many messages, one after the other.
};

/// What a site gets from a round.
struct Delivery {
  static auto fields(auto& self) { return std::tie(self.outcome, self.counted); }

  Outcome outcome;
  /// This site's updates, as the outcome has counted them, or nothing if it has not.
  std::optional<Bytes> counted;
};

/// Describes a finished round, for the run's log.
struct RoundRecord {
  std::size_t number = 0;
  std::vector<std::uint32_t> members;
  std::uint64_t sent_bytes = 0;  ///< These two count this site's traffic since the round before.
  std::uint64_t received_bytes = 0;
};

/// All sites must make the same rounds, one at a time. Unless a function says otherwise, it is
/// collective over the site.
class Link : public comm::Agreement {
 public:
  struct Traffic {
    std::uint64_t sent = 0;
    std::uint64_t received = 0;
  };
  /// All ranks of the site keep calling this while the other sites of their job are silent.
  using OnSilence = std::function<void()>;

  /// Starts a round. The site's updates are those of its ranks, joined in rank order.
  void post(Contribution mine);
  /// Waits for the round's end.
  Delivery collect(const OnSilence& on_silence = {});
  /// Advances the round without waiting. It is not collective.
  virtual void poll() {}
  /// Times some messages.
  virtual LinkSpeed measure() = 0;

  /// Returns the bytes that this rank has moved across the link. It is not collective.
  virtual Traffic traffic() const = 0;
  /// Returns the rounds that have ended since the last call. It is not collective.
  std::vector<RoundRecord> take_records() { return std::exchange(records_, {}); }
  /// Returns how many rounds the run has had. It is not collective.
  std::size_t rounds() const { return rounds_; }

  // A site that is a job of its own may miss rounds, and catch up later. The rest is for that.

  /// Says after which round this site starts. Call it once, before the first round.
  virtual void start_after(std::size_t rounds) { rounds_ = rounds; }
  /// Returns whether the site should train on a step, which counts from 0. It should not if the
  /// others have gone on without that step's examples.
  virtual bool claim_step(std::size_t /*step*/) { return true; }
  /// Returns what a checkpoint must keep for `connect_to_hub`, or empty text.
  virtual std::string memory() const { return ""; }
  /// Reports that a checkpoint has been saved after the rounds so far.
  virtual void note_checkpoint() {}
  /// Reports that this site has saved the run's final model.
  virtual void finish() {}

 protected:
  explicit Link(comm::Communicator site) : site_(std::move(site)) {}

  /// Starts to send the site's contribution. Only the first rank's has the updates.
  virtual void send(const Contribution& whole) = 0;
  /// Waits for the round's end, and returns the result on the first rank.
  virtual Delivery receive(const OnSilence& on_silence) = 0;

  /// Calls `advance(seconds)` on the first rank, which may wait that long, until it returns true.
  /// Between those calls, all ranks call `meanwhile` with the seconds that have passed.
  void wait(const std::function<bool(double)>& advance,
            const std::function<void(double)>& meanwhile) const;
  /// Gives all ranks the first rank's value.
  template <class T>
  void share(T& value) const {
    if (site_.size() == 1) return;
    Bytes bytes = site_.is_root() ? wire::encode(value) : Bytes();
    comm::broadcast_all(site_, bytes);
    if (!site_.is_root()) value = wire::decode<T>(bytes);
  }

  comm::Communicator site_;

 private:
  std::size_t rounds_ = 0;
  RoundKind posted_;
  Traffic recorded_;
  std::vector<RoundRecord> records_;
};

/// Collective over the job. Links the sites of one job. `sites` must outlive the result.
std::unique_ptr<Link> connect_within_job(const comm::Sites& sites);

struct HubOptions {
  net::Address address;
  io::Path key_path;
  std::string site;
  std::string memory;       ///< A resumed run passes the result of `Link::memory`.
  bool overwrites = false;  ///< Whether the hub may give up a run that no site is training.
};

/// Collective over the site. Links a job, as one site, to a hub. It keeps trying to connect.
std::unique_ptr<Link> connect_to_hub(const comm::Communicator& site, const HubOptions& options);

/// Returns whether this rank has heard no heartbeat for a third of the watchdog's deadline. When
/// the link within a job is down, that holds for some rank of each site.
bool is_silent();

}  // namespace rondo::sync
