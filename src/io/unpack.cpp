#include "rondo/io/unpack.hpp"

#include <vector>

#include "rondo/core/error.hpp"
#include "rondo/core/stop.hpp"
#include "rondo/io/byte_stream.hpp"

namespace rondo::io {

bool needs_unpacking(const File& file) {
  if (!file.is_regular()) return true;
  ByteStream stream(file);
  stream.next_member();
  return stream.is_compressed() || stream.is_tar();
}

bool unpack(const File& source, std::string_view member, const File& target) {
  ByteStream stream(source);
  while (const std::optional<std::string> name = stream.next_member()) {
    if (stream.is_tar() && Path(*name).filename() != member) continue;
    std::vector<std::byte> piece(std::size_t{1} << 18U);
    std::uint64_t offset = 0;
    while (const std::size_t count = stream.read(piece)) {
      stop::check();
      target.write(offset, std::span(piece).first(count));
      offset += count;
    }
    stream.finish();
    return stream.is_tar();
  }
  if (stream.is_tar()) {
    throw bad_input("{}: the archive holds no {}; unpack it and name the file to read",
                    source.path().string(), member);
  }
  return false;
}

}  // namespace rondo::io
