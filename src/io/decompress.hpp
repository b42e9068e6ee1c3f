// Streaming decompression of gzip, bzip2, xz, zstd and lz4, each through its own library.
// libarchive's filters are not used, because they end without an error at bytes that start no
// further member, and its gzip filter ignores the checksum.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "io/file.hpp"

namespace rondo::io {

/// A buffered source of bytes that are read once, in order.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  /// Returns the unread bytes of the buffer: at least `count` of them, unless the source ends
  /// sooner. They stay valid until the next call of `peek`.
  std::span<const std::byte> peek(std::size_t count = 1);
  /// Marks the first `count` of those bytes as read.
  void consume(std::size_t count);
  /// Returns the number of bytes consumed so far.
  std::uint64_t position() const { return position_; }

  virtual bool is_compressed() const { return false; }

 private:
  /// Writes the next bytes to `room`, and returns how many. 0 means that the source has ended.
  virtual std::size_t produce(std::span<std::byte> room) = 0;

  std::vector<std::byte> buffer_ = std::vector<std::byte>(std::size_t{1} << 17U);
  std::span<const std::byte> unread_;
  std::uint64_t position_ = 0;
  bool has_ended_ = false;
};

/// Returns the contents of a file or a pipe, decompressed if its first bytes are those of a known
/// format. The source has its own handle, so it may outlive `file`.
///
/// A compressed file is a series of members in one format, and may end in zeros as padding.
/// Anything else in it makes `peek` throw bad input, so a source that has ended was read whole. An
/// error of the file system is thrown as a failure.
std::unique_ptr<ByteSource> decompress(const File& file);

}  // namespace rondo::io
