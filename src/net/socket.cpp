#include "net/socket.hpp"

#include <array>
#include <cerrno>
#include <charconv>

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include "core/text.hpp"
#include "core/timer.hpp"

namespace rondo::net {
namespace {

constexpr double kSecondsToConnect = 5;

using AddressList = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

AddressList resolve(const Address& address) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  hints.ai_flags = AI_NUMERICSERV;
  addrinfo* list = nullptr;
  if (const int code = getaddrinfo(address.host.c_str(), address.port.c_str(), &hints, &list))
    throw ConnectionError(failure("cannot find {}: {}", quote(address.host), gai_strerror(code)));
  return {list, freeaddrinfo};
}

std::string text_of(const sockaddr_storage& address, socklen_t size) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(reinterpret_cast<const sockaddr*>(&address), size, host.data(), host.size(),
              port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  return Address{host.data(), port.data()}.text();
}

void turn_on(int socket, int level, int option) {
  const int on = 1;
  setsockopt(socket, level, option, &on, sizeof on);
}

io::File open_socket(const addrinfo& entry, const Address& address) {
  return {socket(entry.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), address.text()};
}

/// Returns 0 once the socket is connected, or else the number of the error.
int await_connection(const io::File& socket, const std::stop_token& stop) {
  pollfd wanted{socket.descriptor(), POLLOUT, 0};
  for (const Stopwatch watch; poll(&wanted, 1, 100) <= 0;) {
    if (stop.stop_requested() || watch.seconds() > kSecondsToConnect) return ETIMEDOUT;
  }
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(socket.descriptor(), SOL_SOCKET, SO_ERROR, &error, &size);
  return error;
}

}  // namespace

Address Address::parse(const std::string& text, std::string_view flag) {
  const std::size_t colon = std::min(text.rfind(':'), text.size());
  Address address{text.substr(0, colon), text.substr(std::min(colon + 1, text.size()))};
  const bool has_brackets = address.host.starts_with('[') && address.host.ends_with(']');
  if (has_brackets) address.host = address.host.substr(1, address.host.size() - 2);
  std::uint16_t port = 0;
  const char* const end = address.port.data() + address.port.size();
  const auto [parsed, error] = std::from_chars(address.port.data(), end, port);
  if (error != std::errc() || parsed != end || address.host.empty() ||
      address.host.find_first_of(has_brackets ? "/ " : "/ :") != std::string::npos) {
    throw bad_input("{} takes ADDRESS:PORT, as in 10.0.0.5:7500 or [::1]:7500, and not {}", flag,
                    quote(text));
  }
  return address;
}

std::string Address::text() const {
  return (host.find(':') == std::string::npos ? host : '[' + host + ']') + ':' + port;
}

io::File listen_on(const Address& address) try {
  const AddressList list = resolve(address);
  const io::File socket = open_socket(*list, address);
  const int descriptor = socket.descriptor();
  // A hub that is started again must not wait for the connections of the last one to expire.
  turn_on(descriptor, SOL_SOCKET, SO_REUSEADDR);
  if (list->ai_family == AF_INET6) turn_on(descriptor, IPPROTO_IPV6, IPV6_V6ONLY);
  sockaddr_storage bound{};
  socklen_t size = sizeof bound;
  if (descriptor < 0 || bind(descriptor, list->ai_addr, list->ai_addrlen) != 0 ||
      listen(descriptor, SOMAXCONN) != 0 ||
      getsockname(descriptor, reinterpret_cast<sockaddr*>(&bound), &size) != 0)
    throw bad_input("cannot listen on {}: {}", address.text(), describe_errno(errno));
  return {fcntl(descriptor, F_DUPFD_CLOEXEC, 0), text_of(bound, size)};
} catch (const ConnectionError& error) {
  throw bad_input("{}", error.what());
}

std::optional<io::File> accept_from(const io::File& listener) {
  sockaddr_storage peer{};
  socklen_t size = sizeof peer;
  const int socket = accept4(listener.descriptor(), reinterpret_cast<sockaddr*>(&peer), &size,
                             SOCK_NONBLOCK | SOCK_CLOEXEC);
  if (socket < 0) return std::nullopt;
  turn_on(socket, IPPROTO_TCP, TCP_NODELAY);
  return io::File(socket, text_of(peer, size));
}

io::File connect_to(const Address& address, const std::stop_token& stop) {
  const AddressList list = resolve(address);
  int error = 0;
  for (const addrinfo* entry = list.get(); entry != nullptr; entry = entry->ai_next) {
    io::File socket = open_socket(*entry, address);
    error = connect(socket.descriptor(), entry->ai_addr, entry->ai_addrlen) == 0 ? 0 : errno;
    if (error == EINPROGRESS) error = await_connection(socket, stop);
    if (error != 0) continue;
    turn_on(socket.descriptor(), IPPROTO_TCP, TCP_NODELAY);
    return socket;
  }
  throw ConnectionError(failure("{}", describe_errno(error)));
}

}  // namespace rondo::net
