// The hub's decisions: whom to admit, when a topic is agreed, and when a round is closed. It knows
// nothing of sockets or clocks, so tests can drive it with messages alone.
//
// A topic waits for all sites, however long that takes. A round waits only for the sites that are
// connected and have caught up, unless its kind `needs_all`.
#pragma once

#include <deque>
#include <set>

#include "sync/hub/journal.hpp"

namespace rondo::sync::hub {

class Coordinator {
 public:
  /// The caller gives each connection a number of its own.
  using PeerId = std::uint64_t;
  /// Queues an encoded `ToSite` for a peer. After one that `is_last`, the connection is to end.
  using Send = std::function<void(PeerId, const Bytes& message, bool is_last)>;

  /// `journal` must outlive this object.
  Coordinator(Journal& journal, std::size_t sites, double deadline_seconds, Send send);

  /// Acts on a message, and refuses the peer if it is wrong. Throws only if the journal fails.
  void receive(PeerId id, std::span<const std::byte> message);
  /// Notes that a connection has ended.
  void remove(PeerId id, std::string_view reason);
  /// Sets the seconds since the hub has started. Call it often, since it also acts on deadlines.
  void set_time(double seconds);

  bool is_admitted(PeerId id) const { return peers_.contains(id); }
  /// Returns whether the last site has just reported that it has the final model.
  bool is_finished() const { return is_finished_; }

 private:
  struct Peer {
    PeerId id = 0;
    Hello hello;
    std::optional<Offer> offer{};  ///< This offer waits for the other sites' offers.
    std::optional<Post> post{};    ///< This is its contribution to the open round.
    bool follows = false;
    std::size_t applied = 0;
    double advanced_at = 0;  ///< It began to follow, or last applied a round, at this time.
    /// These are the sizes of the rounds that have been sent, from `applied` on.
    std::deque<std::size_t> sent_bytes{};

    const std::string& name() const { return hello.site; }
    std::size_t next_round() const { return applied + sent_bytes.size(); }
  };

  // These throw `bad_input` to refuse the peer.
  void admit(PeerId id, std::span<const std::byte> message);
  void handle(Peer& peer, Offer offer);
  void handle(Peer& peer, Follow follow);
  void handle(Peer& peer, Post post);
  void handle(Peer& peer, Position position);
  void handle(Peer& peer, Goodbye goodbye);
  void handle(Peer& peer, const Probe& /*probe*/) { send(peer.id, Echo{}); }
  static void handle(Peer& /*peer*/, Heartbeat /*heartbeat*/) {}
  static void handle(Peer& /*peer*/, const Hello& /*hello*/) { wire::require_well_formed(false); }

  void send(PeerId id, const ToSite& message) { send_(id, wire::encode(message), false); }
  void refuse(PeerId id, const Refusal& refusal);
  Peer* find(const std::string& site);
  std::size_t index_of(const Peer& peer) const;
  std::string advice_for_another_run() const;

  /// Returns whether a site may have the stored answer to a topic. Otherwise it has changed its
  /// offer before training has begun, and the topic is open again.
  bool keeps_agreement(const Peer& peer, const Offer& offer, const Journal::Agreed& agreed);
  void settle_offers();
  void expect_all_sites();

  bool is_awaited(const Peer& peer) const;
  /// Tells the sites that wait in a round which `needs_all` whom that round lacks.
  void tell_who_is_absent();
  void close_round_if_complete();
  void send_closed_rounds(Peer& peer);

  Journal& journal_;
  std::size_t site_count_;
  double deadline_seconds_;
  Send send_;
  std::map<PeerId, Peer> peers_;
  std::set<std::uint64_t> replaced_jobs_;
  bool is_finished_ = false;

  double now_ = 0;
  double round_opened_at_ = 0;  // This is when the open round got its first contribution.
  // After the hub's start, and after an agreement, a round waits a while for these sites to come
  // and to catch up.
  std::set<std::string> expected_;
  double expected_until_ = 0;
};

}  // namespace rondo::sync::hub
