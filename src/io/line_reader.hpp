// Reads the lines in a range of bytes. A line belongs to the range in which it starts, so readers
// of adjacent ranges see every line exactly once, without having to communicate.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "core/buffer.hpp"
#include "core/range.hpp"
#include "io/file.hpp"

namespace rondo::io {

struct Line {
  std::size_t offset = 0;
  std::string_view text;  ///< Without its line feed. Valid until the reader's next call.
  bool is_terminated = true;
};

class LineReader {
 public:
  /// Reads the lines that begin in `starts`, of the text that fills `text` in the file. A line of
  /// more than `max_line_bytes` is cut to one byte more than that.
  LineReader(const File& file, Range text, Range starts, std::size_t max_line_bytes);

  /// Returns the next line, or nothing at the end.
  std::optional<Line> next();

 private:
  /// Reads the next piece of the file. Returns false at the end of the text.
  bool fill();
  /// Moves past the next line feed, or to the end of the range if that comes first.
  void skip_rest_of_line();
  void consume(std::size_t bytes);

  const File& file_;
  std::size_t text_end_;
  std::size_t starts_end_;
  std::size_t max_line_bytes_;
  bool is_inside_line_;
  std::size_t offset_;  // The position of the first unread byte in the file.
  std::string_view unread_;
  Buffer<char> buffer_;
};

}  // namespace rondo::io
