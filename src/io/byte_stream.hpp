// Reads a file sequentially, decompressing it and extracting it from a tar or zip archive on the
// way. Formats are recognised by their contents, not by the file's name.
//
// A stream that has been read to its end was intact. Damage anywhere in it is thrown as bad input,
// and an error of the file system as a failure.
#pragma once

#include <memory>
#include <optional>

#include "io/file.hpp"

namespace rondo::io {

class ByteStream {
 public:
  /// Opens a plain or compressed file, a pipe or a tar archive.
  explicit ByteStream(const File& file);
  /// Opens a zip archive, which must be a regular file.
  static ByteStream of_zip(File file);
  ByteStream(ByteStream&&) noexcept;
  ~ByteStream();

  /// Moves to the next file in the archive and returns its name, or nothing at the end. Input that
  /// is not an archive has one member, unless it is empty. A tar archive has been checked to its
  /// end only once this has returned nothing.
  std::optional<std::string> next_member();

  bool is_compressed() const;
  /// This is known only after the first `next_member`.
  bool is_tar() const;

  /// Fills `bytes`, or as much of it as the member has left, and returns the number of bytes read.
  std::size_t read(std::span<std::byte> bytes);

 private:
  struct State;
  explicit ByteStream(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace rondo::io
