// Reads the lines of a stream, or those in a range of a file's bytes. A line belongs to the range
// in which it starts, so readers of adjacent ranges see every line exactly once, without having to
// communicate. The buffer starts small, and grows only for a line that needs it.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "core/buffer.hpp"
#include "core/range.hpp"
#include "io/byte_stream.hpp"
#include "io/file.hpp"

namespace rondo::io {

struct Line {
  std::size_t offset = 0;
  std::string_view text;  ///< Without its line feed. Valid until the reader reads on.
  bool is_terminated = true;
};

class LineReader {
 public:
  /// Reads the lines that begin in `starts`, of the text that fills `text` in the file. A line of
  /// more than `max_line_bytes` is cut to one byte more than that.
  LineReader(const File& file, Range text, Range starts, std::size_t max_line_bytes);
  /// Reads the rest of the stream's current member.
  LineReader(ByteStream& stream, std::size_t max_line_bytes);

  /// Returns the next line and moves past it, or returns nothing at the end.
  std::optional<Line> next();

  /// Returns the next line without moving past it.
  std::optional<Line> peek();
  /// Returns the text that follows, which has at least `bytes` unless the whole text ends before.
  /// Call it at the start, or after `peek`.
  std::string_view look_ahead(std::size_t bytes);
  /// Moves past `bytes` that have been looked at.
  void skip(std::size_t bytes);
  /// Does the same, and also moves past the rest of the line in which they end.
  void skip_to_line_end(std::size_t bytes);

 private:
  /// Reads the next piece of the text, of at least `bytes` if there are as many. Returns false at
  /// the end.
  bool fill(std::size_t bytes = 0);
  /// Moves past the next line feed, or to the end of the range if that comes first.
  void skip_rest_of_line();

  const File* file_ = nullptr;
  ByteStream* stream_ = nullptr;
  std::size_t text_end_;
  std::size_t starts_end_;
  std::size_t max_line_bytes_;
  bool is_inside_line_ = false;
  std::size_t offset_ = 0;  // The position of the first unread byte in the file.
  std::string_view unread_;
  Buffer<char> buffer_;
};

}  // namespace rondo::io
