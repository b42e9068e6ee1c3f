// A site's connection to its hub. A thread keeps it up, sends heartbeats, and moves messages while
// the site trains. Whenever it has had to connect again, it repeats what has not been answered, so
// its caller need not know of outages.
#pragma once

#include <condition_variable>
#include <thread>

#include "net/connection.hpp"
#include "sync/hub/protocol.hpp"

namespace rondo::sync::hub {

/// One thread makes all calls. Those that wait take the most seconds to do so, return nothing if
/// that was not enough, and throw if the hub has refused the site.
class Client {
 public:
  /// The client fills in `hello.job`.
  Client(net::Address address, const net::Key& key, Hello hello);
  ~Client();

  /// Sends an `Offer`, a `Probe` or a `Goodbye`.
  void ask(const ToHub& request);
  std::optional<ToSite> await_reply(double seconds);

  void follow(std::size_t round);
  std::optional<History> await_history(double seconds);
  /// Sends a contribution, unless its round is known to be closed.
  void post(Post post);
  /// Takes the next round.
  std::optional<Closed> await_round(double seconds);
  /// Lets the hub forget the rounds before this one.
  void set_saved(std::size_t round);

  struct Status {
    std::uint64_t run = 0;
    Front front;
    std::optional<Stopwatch> since_lost{
        std::in_place};   ///< It is unset while the hub is connected.
    std::string awaited;  ///< It says whom a request or a round waits for, if anyone.
    std::uint64_t sent_bytes = 0;
    std::uint64_t received_bytes = 0;
  };
  Status status() const;

 private:
  /// Waits until `take`, which is called under the lock, returns a value.
  template <class Take>
  auto await(double seconds, const Take& take);
  /// Has the thread send a message, if it is connected. The caller holds the lock.
  void queue(Bytes message);

  // The thread runs these.
  void keep_connected(const std::stop_token& stop);
  void talk(net::Connection& connection, const std::stop_token& stop);
  void accept(ToSite message);
  void repeat_unanswered();

  net::Address address_;
  net::Key key_;
  Hello hello_;
  io::File wake_up_;  // An eventfd ends the thread's wait when there is something to send.
  double deadline_seconds_ = 30;
  bool has_joined_ = false;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Status status_;
  std::optional<Error> refusal_;
  std::vector<Bytes> outgoing_;
  std::optional<Bytes> request_;
  bool is_leaving_ = false;  // The request is a `Goodbye`.
  std::optional<ToSite> reply_;
  std::optional<Position> position_;  // It is set once the site follows the rounds.
  std::optional<History> history_;
  std::optional<Bytes> post_;
  std::deque<Closed> rounds_;  // These follow those that `position_` counts as applied.

  std::jthread thread_;
};

}  // namespace rondo::sync::hub
