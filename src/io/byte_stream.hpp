// A file's bytes in order, decompressed and taken out of an archive on the way. Compression and
// archives are known by content, not by name.
//
// A stream that has been read to its end was whole. Damage anywhere in it is thrown as bad input,
// and an error of the file system as a failure.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "io/file.hpp"

namespace rondo::io {

class ByteStream {
 public:
  /// A plain or compressed file, a pipe or a tar archive.
  explicit ByteStream(const File& file);
  /// A zip archive, which must be a regular file.
  static ByteStream of_zip(File file);
  ByteStream(ByteStream&&) noexcept;
  ~ByteStream();

  /// Goes to the next file in the archive, and returns its name. What is no archive has one file,
  /// unless it is empty. A tar archive is read to its end only once this has returned nothing.
  std::optional<std::string> next_member();

  bool is_compressed() const;
  /// This is known only after the first `next_member`.
  bool is_tar() const;

  /// Fills `bytes`, or as much of it as the member has left. Returns how much that was.
  std::size_t read(std::span<std::byte> bytes);

 private:
  struct State;
  explicit ByteStream(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace rondo::io
