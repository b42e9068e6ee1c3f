#include "io/unpack.hpp"

#include <vector>

#include "core/stop.hpp"
#include "core/text.hpp"
#include "io/byte_stream.hpp"

namespace rondo::io {
namespace {

void copy_member(ByteStream& stream, const File& target) {
  std::vector<std::byte> piece(std::size_t{1} << 18U);
  std::uint64_t offset = target.size();
  while (const std::size_t count = stream.read(piece)) {
    stop::check();
    target.write(offset, std::span(piece).first(count));
    offset += count;
  }
}

}  // namespace

bool needs_unpacking(const File& file) {
  if (!file.is_regular()) return true;
  ByteStream stream(file);
  stream.next_member();
  return stream.is_compressed() || stream.is_tar();
}

bool unpack(const File& source, std::string_view member, const File& target) {
  ByteStream stream(source);
  std::optional<std::string> taken;
  // The loop reads the whole archive, because damage or a second file of that name may come later.
  while (const std::optional<std::string> name = stream.next_member()) {
    stop::check();
    if (stream.is_tar() && Path(*name).filename() != member) continue;
    if (taken) {
      throw bad_input("{}: the archive holds both {} and {}; unpack it and name the files to read",
                      source.path().string(), quote(*taken), quote(*name));
    }
    taken = name;
    copy_member(stream, target);
  }
  if (stream.is_tar() && !taken) {
    throw bad_input("{}: the archive holds no {}; unpack it and name the file to read",
                    source.path().string(), member);
  }
  return stream.is_tar();
}

}  // namespace rondo::io
