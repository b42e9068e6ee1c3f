// Messages over TLS 1.3. Both ends prove that they have the key, which TLS calls a pre-shared key,
// and a Diffie-Hellman exchange gives each connection keys of its own. There are no certificates,
// and no way to connect without the key. A message is its length in four bytes, and its contents.
#pragma once

#include <deque>

#include <poll.h>

#include "core/timer.hpp"
#include "core/wire.hpp"
#include "net/key.hpp"
#include "net/socket.hpp"

namespace rondo::net {

inline constexpr std::size_t kMaxMessageBytes = std::size_t{1} << 31U;

/// The other end speaks TLS, but does not have the key.
class WrongKey : public ConnectionError {
 public:
  using ConnectionError::ConnectionError;
};

/// No call blocks. Wait for `interest` with poll(2), and then call `flush` and `receive`. Those
/// throw a `ConnectionError` if the connection has ended. The thread must not die of SIGPIPE.
class Connection {
 public:
  enum class Role { client, server };

  Connection(io::File socket, const Key& key, Role role);
  ~Connection();

  /// Returns the address of the other end.
  std::string peer() const { return socket_.path(); }
  pollfd interest() const;

  void send(const Bytes& message);
  /// Writes as much of what was sent as the socket takes.
  void flush();
  /// Returns the next message, if all of it has arrived. It throws as soon as one is announced that
  /// is longer than `most_bytes`. Memory grows only with the bytes that have really come.
  std::optional<Bytes> receive(std::size_t most_bytes = kMaxMessageBytes);

  std::size_t unsent_messages() const { return outgoing_.size(); }
  double seconds_open() const { return age_.seconds(); }
  double seconds_since_received() const { return since_received_.seconds(); }
  double seconds_since_sent() const { return since_sent_.seconds(); }

 private:
  struct Tls;

  /// Advances the handshake, and returns whether it is complete.
  bool is_secure();
  /// Takes the result of a call to OpenSSL. Returns false if the call must be repeated later.
  bool has_succeeded(int result);
  /// Reads until `incoming_` has this size, and returns false if it does not yet.
  bool fill_to(std::size_t size);

  io::File socket_;
  std::unique_ptr<Tls> tls_;
  bool is_secure_ = false;
  bool wants_to_write_ = false;
  std::deque<Bytes> outgoing_;
  std::size_t written_ = 0;  // This much of the first outgoing message has been written.
  Bytes incoming_;
  std::optional<std::uint32_t> incoming_size_;
  Stopwatch age_, since_received_, since_sent_;
};

}  // namespace rondo::net
