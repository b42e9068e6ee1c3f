// Buffered output of a command's results, to a file that is replaced atomically or to a stream.
#pragma once

#include <cstdio>
#include <memory>

#include "io/atomic_path.hpp"

namespace rondo::io {

/// Returns whether `path` means standard output: it is empty, "-" or "/dev/stdout".
bool is_standard_output(const Path& path);

/// A regular file appears complete at `commit`, or not at all. Standard output, a pipe or a device
/// is written directly.
class TextOutput {
 public:
  /// Creates any missing folders. If `path` is a symbolic link, the link's target is replaced.
  explicit TextOutput(const Path& path);

  void write(std::string_view text);
  /// Makes the next write go to the start of the file. Throws for a pipe.
  void rewind();
  /// Closes the file before `commit`, so that a caller can finish several before it replaces any.
  void close();
  void commit();

 private:
  Path name_;  // Messages use this name.
  std::optional<AtomicPath> atomic_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream_{nullptr, std::fclose};
};

/// Writes `text` to a `TextOutput` and commits it.
void write_text(const Path& path, std::string_view text);

}  // namespace rondo::io
