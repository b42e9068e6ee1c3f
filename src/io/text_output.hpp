#pragma once

#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "io/atomic_path.hpp"

namespace rondo::io {

/// Whether `TextOutput` takes a path to mean standard output.
bool is_standard_output(const Path& path);

/// Text for the user. A file appears whole at `commit` or not at all; a pipe or a device, such as
/// /dev/stdout, is written as it goes.
class TextOutput {
 public:
  /// An empty path or "-" means standard output.
  explicit TextOutput(const Path& path);

  void write(std::string_view text);
  /// Closes the file ahead of `commit`, for callers that write many.
  void close();
  void commit();

 private:
  struct Close {
    void operator()(std::FILE* stream) const { std::fclose(stream); }
  };

  [[noreturn]] void fail() const;

  std::string name_;
  std::optional<AtomicPath> atomic_;
  std::unique_ptr<std::FILE, Close> stream_;
};

/// Writes all of a small text at once.
void write_text(const Path& path, std::string_view text);

}  // namespace rondo::io
