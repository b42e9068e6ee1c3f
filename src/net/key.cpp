#include "net/key.hpp"

#include <cctype>
#include <cerrno>

#include <fcntl.h>
#include <fmt/ranges.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>

namespace rondo::net {
namespace {

/// The file has one line: this prefix, and the secret in hexadecimal digits.
constexpr std::string_view kPrefix = "rondo-site-key-1:";

}  // namespace

Key Key::read(const io::Path& path) {
  Key key;
  const std::string name = path.string();
  const bool is_secret =
      name.size() == 2 * key.secret.size() &&
      std::ranges::all_of(name, [](unsigned char c) { return std::isxdigit(c); });
  if (is_secret || name.find(kPrefix) != std::string::npos)
    throw bad_input("--key takes the name of the key's file, and not the key itself");
  const io::File file = io::File::open(path);
  std::string text = file.is_regular() ? file.read_head(1024) : "";
  std::erase_if(text, [](unsigned char c) { return std::isspace(c) != 0; });
  std::size_t size = 0;
  if (!text.starts_with(kPrefix) ||
      OPENSSL_hexstr2buf_ex(key.secret.data(), key.secret.size(), &size, &text[kPrefix.size()],
                            0) != 1 ||
      size != key.secret.size())
    throw bad_input("{}: is not a key that `rondo site key` has written", name);
  if ((file.status().st_mode & (S_IRWXG | S_IRWXO)) != 0)
    throw bad_input("{0}: other users can read or change this key; run `chmod 600 {0}`", name);
  return key;
}

void Key::write_new(const io::Path& path) {
  Key key;
  if (RAND_priv_bytes(key.secret.data(), static_cast<int>(key.secret.size())) != 1)
    throw failure("the system gives no random numbers for a key");
  const io::File file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), path);
  if (file.descriptor() < 0 && errno == EEXIST)
    throw bad_input("{}: exists, and sites may be using it; remove it, or name another file",
                    path.string());
  if (file.descriptor() < 0) throw bad_input("{}", io::system_failure("create", path).what());
  const std::string text = fmt::format("{}{:02x}\n", kPrefix, fmt::join(key.secret, ""));
  try {
    file.write(0, std::as_bytes(std::span(text)));
    file.sync();
  } catch (const Error&) {
    std::filesystem::remove(path);
    throw;
  }
}

}  // namespace rondo::net
