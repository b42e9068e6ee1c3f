#include "sync/hub/server.hpp"

#include "core/log.hpp"
#include "core/text.hpp"
#include "net/connection.hpp"
#include "sync/hub/coordinator.hpp"

namespace rondo::sync::hub {
namespace {

// Anyone who can reach the port is a stranger, until it has shown the key and has been admitted.
// These limits bound what strangers can cost.
constexpr double kSecondsToJoin = 10;
constexpr std::size_t kMaxStrangers = 512;
constexpr double kSecondsBetweenComplaints = 10;
/// A site that leaves this many messages unread is not following the protocol.
constexpr std::size_t kMaxUnsentMessages = 4 * kMaxSites;
/// A connection that is to end gets this long to read its last message.
constexpr double kSecondsToLeave = 2;

class Server {
 public:
  explicit Server(const ServerOptions& options) : options_(options) {}

  void run() && {
    const Front front = journal_.front();
    log::info("listening on {} for {} sites, with the run's state in {}", listener_.path().string(),
              options_.sites, options_.state_dir.string());
    if (front.rounds > 0 && !journal_.is_finished())
      log::info("going on after round {} and step {}", front.rounds, front.step);
    while (!coordinator_.is_finished() || std::ranges::any_of(clients_, is_leaving)) {
      wait_for_events();
      accept_clients();
      for (auto next = clients_.begin(); next != clients_.end();) serve_client((next++)->first);
      coordinator_.set_time(clock_.seconds());
    }
    log::info("all sites have finished, after {}", count_of(journal_.front().rounds, "round"));
  }

 private:
  using PeerId = Coordinator::PeerId;

  struct Client {
    std::unique_ptr<net::Connection> connection;
    std::optional<Stopwatch> since_last_message{};  ///< It is set once the connection is to end.
    bool has_more = false;                          ///< More messages may be waiting inside TLS.
  };

  static bool is_leaving(const std::pair<const PeerId, Client>& entry) {
    return entry.second.since_last_message.has_value();
  }

  void wait_for_events() const {
    std::vector<pollfd> wanted{{listener_.descriptor(), POLLIN, 0}};
    bool has_more = false;
    for (const auto& [id, client] : clients_) {
      wanted.push_back(client.connection->interest());
      has_more |= client.has_more;
    }
    poll(wanted.data(), wanted.size(), has_more ? 0 : 100);
  }

  void accept_clients() {
    // A flood of connections must not keep the hub from its sites.
    for (std::size_t count = 0; count < kMaxStrangers / 8; ++count) {
      std::optional<io::File> socket = net::accept_from(listener_);
      if (!socket) return;
      clients_[next_id_++] = {std::make_unique<net::Connection>(std::move(*socket), key_,
                                                                net::Connection::Role::server)};
      if (clients_.size() <= kMaxStrangers + options_.sites) continue;
      const auto oldest = std::ranges::find_if(
          clients_, [&](const auto& entry) { return !coordinator_.is_admitted(entry.first); });
      drop(oldest->first, "too many others are waiting to join");
    }
  }

  void queue(PeerId id, const Bytes& message, bool is_last) {
    Client& client = clients_.at(id);
    client.connection->send(message);
    if (is_last) client.since_last_message.emplace();
  }

  void serve_client(PeerId id) try {
    constexpr std::size_t messages_in_a_turn = 16;
    Client& client = clients_.at(id);
    net::Connection& connection = *client.connection;
    client.has_more = true;
    for (std::size_t count = 0; client.has_more && count < messages_in_a_turn; ++count) {
      // A leaving site is read too, since closing with unread bytes would discard its last message.
      const bool is_known = coordinator_.is_admitted(id) || client.since_last_message;
      const std::optional<Bytes> message =
          connection.receive(is_known ? net::kMaxMessageBytes : kMaxHelloBytes);
      client.has_more = message.has_value();
      if (message && !client.since_last_message) coordinator_.receive(id, *message);
    }
    const bool is_admitted = coordinator_.is_admitted(id);
    if (is_admitted && connection.seconds_since_sent() > options_.deadline_seconds / 6)
      connection.send(wire::encode(ToSite(Heartbeat{})));
    connection.flush();

    if (client.since_last_message) {
      if (client.since_last_message->seconds() > kSecondsToLeave) drop(id, "");
    } else if (!is_admitted && connection.seconds_open() > kSecondsToJoin) {
      drop(id, "it has not joined in time");
    } else if (is_admitted && connection.seconds_since_received() > options_.deadline_seconds) {
      drop(id, fmt::format("it has been silent for {} s", options_.deadline_seconds));
    } else if (connection.unsent_messages() > kMaxUnsentMessages) {
      drop(id, "it does not read its messages");
    }
  } catch (const net::ConnectionError& error) {
    drop(id, error.what());
  }

  void drop(PeerId id, std::string_view reason) {
    const Client client = std::move(clients_.extract(id).mapped());
    if (coordinator_.is_admitted(id)) return coordinator_.remove(id, reason);
    if (client.since_last_message) return;
    ++unreported_strangers_;
    if (clock_.seconds() < next_complaint_) return;
    next_complaint_ = clock_.seconds() + kSecondsBetweenComplaints;
    const std::size_t others = std::exchange(unreported_strangers_, 0) - 1;
    log::warning("dropped a connection from {}: {}{}", client.connection->peer(), reason,
                 others > 0
                     ? fmt::format(" (and {} since the last warning)", count_of(others, "other"))
                     : "");
  }

  const ServerOptions& options_;
  net::Key key_ = net::Key::read(options_.key_path);
  io::File listener_ = net::listen_on(net::Address::parse(options_.address, "--listen"));
  Journal journal_{options_.state_dir};
  Coordinator coordinator_{journal_, options_.sites, options_.deadline_seconds,
                           std::bind_front(&Server::queue, this)};
  std::map<PeerId, Client> clients_;  // The numbers ascend with the time of arrival.
  PeerId next_id_ = 0;
  Stopwatch clock_;
  double next_complaint_ = 0;
  std::size_t unreported_strangers_ = 0;
};

}  // namespace

void serve(const ServerOptions& options) { Server(options).run(); }

}  // namespace rondo::sync::hub
