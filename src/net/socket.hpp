// TCP sockets, none of which block. An `io::File` owns each one, and has its peer's address as its
// path.
#pragma once

#include <optional>
#include <stop_token>

#include "io/file.hpp"

namespace rondo::net {

/// A connection could not be made, or has ended. Another try may succeed.
using ConnectionError = ErrorOf<struct ConnectionTag>;

struct Address {
  /// Takes HOST:PORT, with an IPv6 address in brackets. An error names `flag`.
  static Address parse(const std::string& text, std::string_view flag);
  std::string text() const;

  std::string host;
  std::string port;
};

/// Listens on this address alone. With port 0 the system chooses one, which the result's path has.
io::File listen_on(const Address& address);
/// Returns the next connection that waits at a listener, if there is one.
std::optional<io::File> accept_from(const io::File& listener);
/// Tries each of the host's addresses for a few seconds. Throws a `ConnectionError` if none
/// answers.
io::File connect_to(const Address& address, const std::stop_token& stop);

}  // namespace rondo::net
