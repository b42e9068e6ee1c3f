// Streaming compression in the formats that `decompress` reads, through libarchive's filters.
#pragma once

#include <exception>
#include <memory>

#include "io/text_output.hpp"

struct archive;

namespace rondo::io {

class Compressor {
 public:
  /// The extension of `name` chooses the format: .gz, .bz2, .xz, .zst or .lz4. `output` must
  /// outlive the compressor.
  Compressor(const Path& name, TextOutput& output);
  Compressor(const Compressor&) = delete;
  Compressor& operator=(const Compressor&) = delete;
  ~Compressor();

  void write(std::string_view bytes);
  /// Writes what is still buffered, and the end of the stream.
  void finish();

 private:
  void check(bool has_succeeded) const;

  std::string name_;
  TextOutput& output_;
  std::exception_ptr error_;  // An exception cannot pass through libarchive, so it waits here.
  bool is_abandoned_ = false;
  std::unique_ptr<archive, int (*)(archive*)> writer_;
};

}  // namespace rondo::io
