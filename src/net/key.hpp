// The secret that a hub and its sites share, and the file that holds it.
#pragma once

#include <array>

#include "io/file.hpp"

namespace rondo::net {

struct Key {
  /// Reads a file that `write_new` has made. Throws if other users may read it. No error quotes it.
  static Key read(const io::Path& path);
  /// Writes a random key to a new file that only its owner can read. It never replaces a file.
  static void write_new(const io::Path& path);

  std::array<unsigned char, 32> secret{};
};

}  // namespace rondo::net
