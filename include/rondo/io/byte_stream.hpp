// A file's bytes in order, unpacked on the way by zlib and libarchive. Compression and archives are
// known by content, not by name.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "rondo/io/file.hpp"

namespace rondo::io {

class ByteStream {
 public:
  /// A plain or compressed file, a pipe or a tar archive.
  explicit ByteStream(const File& file);
  static ByteStream of_zip(const File& file);
  ByteStream(ByteStream&&) noexcept;
  ~ByteStream();

  /// Goes to the next file in it, and returns that one's name. What is no archive has one file,
  /// unless it is empty.
  std::optional<std::string> next_member();

  // After the first `next_member`.
  bool is_compressed() const;
  bool is_tar() const;

  /// Fills `bytes`, or as much of it as the member has left. Returns how much that was.
  std::size_t read(std::span<std::byte> bytes);
  /// Reads on to gzip's checksum, which comes last, and throws if that is wrong.
  void finish();

 private:
  struct State;
  explicit ByteStream(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace rondo::io
