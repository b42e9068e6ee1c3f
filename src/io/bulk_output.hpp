// Writes a large file at the disk's speed while the caller goes on working.
//
// Full blocks are written by background threads with direct I/O. The kernel then neither allocates
// nor copies pages for them, and the sync at the end has nothing left to wait for.
#pragma once

#include <deque>
#include <future>
#include <optional>
#include <string_view>

#include "core/buffer.hpp"
#include "io/atomic_path.hpp"

namespace rondo::io {

/// The file appears complete at `commit`, or not at all.
class BulkOutput {
 public:
  /// If `path` is a symbolic link, the link's target is replaced.
  explicit BulkOutput(const Path& path);
  // The background threads refer to this object.
  BulkOutput(const BulkOutput&) = delete;
  BulkOutput& operator=(const BulkOutput&) = delete;

  void write(std::string_view text);
  /// Closes the file before `commit`, so that a caller can finish several before it replaces any.
  void close();
  void commit();

 private:
  /// Starts to write the full block, and takes another.
  void send_block();
  void set_direct(bool is_direct) const;

  AtomicPath atomic_;
  std::optional<File> file_;
  std::size_t offset_ = 0;  // The block belongs here in the file.
  Buffer<std::byte> block_;
  std::size_t filled_ = 0;
  // Each write gives its block back. These come last, so that they end before the file is closed.
  std::deque<std::future<Buffer<std::byte>>> writes_;
};

}  // namespace rondo::io
