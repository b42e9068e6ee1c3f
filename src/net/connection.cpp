#include "net/connection.hpp"

#include <cerrno>
#include <cstring>

#include <openssl/err.h>
#include <openssl/ssl.h>

namespace rondo::net {
namespace {

/// This name of the key travels in the clear, and says nothing about it.
constexpr std::string_view kIdentity = "rondo";

unsigned copy_key(SSL* ssl, unsigned char* secret, unsigned room) {
  const Key& key = *static_cast<const Key*>(SSL_get_app_data(ssl));
  if (room < key.secret.size()) return 0;
  std::ranges::copy(key.secret, secret);
  return static_cast<unsigned>(key.secret.size());
}

unsigned give_client_key(SSL* ssl, const char* /*hint*/, char* identity, unsigned identity_room,
                         unsigned char* secret, unsigned room) {
  if (identity_room <= kIdentity.size()) return 0;
  *std::ranges::copy(kIdentity, identity).out = '\0';
  return copy_key(ssl, secret, room);
}

unsigned give_server_key(SSL* ssl, const char* identity, unsigned char* secret, unsigned room) {
  return identity != nullptr && identity == kIdentity ? copy_key(ssl, secret, room) : 0;
}

/// Returns the settings that all connections share.
SSL_CTX* context() {
  static SSL_CTX* const shared = [] {
    SSL_CTX* const made = SSL_CTX_new(TLS_method());
    if (made == nullptr || SSL_CTX_set_min_proto_version(made, TLS1_3_VERSION) != 1 ||
        SSL_CTX_set_ciphersuites(made, "TLS_AES_128_GCM_SHA256") != 1)
      throw failure("this OpenSSL does not offer TLS 1.3");
    SSL_CTX_set_psk_client_callback(made, give_client_key);
    SSL_CTX_set_psk_server_callback(made, give_server_key);
    SSL_CTX_set_session_cache_mode(made, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(made, 0);
    SSL_CTX_set_options(made, SSL_OP_NO_TICKET);
    SSL_CTX_set_mode(made, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS);
    return made;
  }();
  return shared;
}

/// Returns whether one of OpenSSL's reasons for a failed handshake means that the keys differ.
bool means_wrong_key(int reason) {
  return reason == SSL_R_BINDER_DOES_NOT_VERIFY || reason == SSL_R_TLSV1_ALERT_DECRYPT_ERROR ||
         reason == SSL_R_SSLV3_ALERT_ILLEGAL_PARAMETER || reason == SSL_R_CERTIFICATE_VERIFY_FAILED;
}

}  // namespace

struct Connection::Tls {
  Key key;
  std::unique_ptr<SSL, decltype(&SSL_free)> ssl{SSL_new(context()), SSL_free};
};

Connection::Connection(io::File socket, const Key& key, Role role)
    : socket_(std::move(socket)), tls_(std::make_unique<Tls>(Tls{key})) {
  SSL* const ssl = tls_->ssl.get();
  if (ssl == nullptr || SSL_set_fd(ssl, socket_.descriptor()) != 1) throw std::bad_alloc();
  SSL_set_app_data(ssl, &tls_->key);
  // No authority is trusted, so a server that shows a certificate instead of the key is refused.
  if (role == Role::client) SSL_set_verify(ssl, SSL_VERIFY_PEER, nullptr);
  role == Role::client ? SSL_set_connect_state(ssl) : SSL_set_accept_state(ssl);
}

Connection::~Connection() = default;

pollfd Connection::interest() const {
  const bool writes = wants_to_write_ || (is_secure_ && !outgoing_.empty());
  return {socket_.descriptor(), static_cast<short>(writes ? POLLIN | POLLOUT : POLLIN), 0};
}

bool Connection::has_succeeded(int result) {
  const int system_error = errno;
  const int state = SSL_get_error(tls_->ssl.get(), result);
  wants_to_write_ = state == SSL_ERROR_WANT_WRITE;
  if (state == SSL_ERROR_NONE) return true;
  if (wants_to_write_ || state == SSL_ERROR_WANT_READ) return false;
  const unsigned long error = ERR_peek_error();
  const int reason = ERR_GET_REASON(error);
  if (!is_secure_ && means_wrong_key(reason)) throw WrongKey(failure("it has another key"));
  if (state == SSL_ERROR_SYSCALL && system_error != 0)
    throw ConnectionError(failure("{}", describe_errno(system_error)));
  const char* const text = ERR_reason_error_string(error);
  if (state != SSL_ERROR_SSL || reason == SSL_R_UNEXPECTED_EOF_WHILE_READING || text == nullptr)
    throw ConnectionError(failure("it has closed the connection"));
  throw ConnectionError(failure("TLS has failed: {}", text));
}

bool Connection::is_secure() {
  ERR_clear_error();
  if (is_secure_ || !has_succeeded(SSL_do_handshake(tls_->ssl.get()))) return is_secure_;
  // OpenSSL calls a session reused if it rests on a pre-shared key.
  if (SSL_session_reused(tls_->ssl.get()) != 1) throw WrongKey(failure("it has no key"));
  return is_secure_ = true;
}

void Connection::send(const Bytes& message) {
  if (message.size() > kMaxMessageBytes) {
    throw failure(
        "a message of {} MiB is above the limit of {} MiB between sites; use a --codec that sends "
        "less",
        message.size() >> 20U, kMaxMessageBytes >> 20U);
  }
  const auto size = static_cast<std::uint32_t>(message.size());
  wire::Writer framed(outgoing_.emplace_back());
  framed.write_raw(std::as_bytes(std::span(&size, 1)));
  framed.write_raw(message);
  since_sent_ = {};
}

void Connection::flush() {
  while (is_secure() && !outgoing_.empty()) {
    const std::span<const std::byte> rest = std::span(outgoing_.front()).subspan(written_);
    std::size_t count = 0;
    if (!has_succeeded(SSL_write_ex(tls_->ssl.get(), rest.data(), rest.size(), &count))) return;
    written_ = count < rest.size() ? written_ + count : 0;
    if (written_ == 0) outgoing_.pop_front();
  }
}

bool Connection::fill_to(std::size_t size) {
  constexpr std::size_t record_bytes = 16U << 10U;  // TLS never delivers more at once.
  while (incoming_.size() < size) {
    const std::size_t before = incoming_.size();
    const std::size_t wanted = std::min(size - before, record_bytes);
    incoming_.resize(before + wanted);
    std::size_t count = 0;
    const int result = SSL_read_ex(tls_->ssl.get(), &incoming_[before], wanted, &count);
    incoming_.resize(before + count);
    if (!has_succeeded(result)) return false;
    since_received_ = {};
  }
  return true;
}

std::optional<Bytes> Connection::receive(std::size_t most_bytes) {
  if (!is_secure()) return std::nullopt;
  if (!incoming_size_) {
    if (!fill_to(sizeof(std::uint32_t))) return std::nullopt;
    std::memcpy(&incoming_size_.emplace(), incoming_.data(), sizeof(std::uint32_t));
    incoming_.clear();
  }
  if (*incoming_size_ > most_bytes)
    throw ConnectionError(failure("it has announced a message of {} bytes", *incoming_size_));
  if (!fill_to(*incoming_size_)) return std::nullopt;
  incoming_size_.reset();
  return std::exchange(incoming_, {});
}

}  // namespace rondo::net
