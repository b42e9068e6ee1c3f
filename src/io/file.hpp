// Plain files: positioned reads and writes that finish or throw.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include <sys/stat.h>

#include "core/error.hpp"

namespace rondo::io {

using Path = std::filesystem::path;

/// An open file. `read` and `write` may be called from several threads at once.
class File {
 public:
  /// For reading. A missing file or a folder is bad input.
  static File open(const Path& path);
  /// For reading and writing; `create` makes the file, or empties it.
  static File create(const Path& path);
  static File open_to_update(const Path& path);
  static File open_or_create(const Path& path);
  /// A new, empty file in `folder` that keeps its name until `unlink`.
  static File create_unique(const Path& folder);
  /// A new, empty file without a name, so that not even a crash leaves it behind.
  static File scratch(const Path& folder);

  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  const Path& path() const { return path_; }
  int descriptor() const { return descriptor_; }
  /// What `fstat` says of it.
  struct stat status() const;
  std::uint64_t size() const;
  /// A hash of the inode, the size and the time of the last change. Ranks that get the same have
  /// opened one file, on whichever hosts.
  std::uint64_t identity() const;
  /// False once the file has been removed, or another has taken its name.
  bool has_name() const;
  /// False for a pipe or a device, which can be read only once, in order.
  bool is_regular() const;

  void read(std::uint64_t offset, std::span<std::byte> bytes) const;
  std::string read_text(std::uint64_t offset, std::size_t size) const;
  void write(std::uint64_t offset, std::span<const std::byte> bytes) const;
  /// False if another process holds the lock. Where the file system has no locks, it is granted.
  /// Keep no data in a locked file: on an SMB share, the lock also bars every other descriptor.
  bool try_lock() const;
  void truncate(std::uint64_t size) const;
  void sync() const;
  void unlink() const;

 private:
  File(int descriptor, Path path) : descriptor_(descriptor), path_(std::move(path)) {}

  int descriptor_;
  Path path_;
};

/// A new, empty file that has a name only for as long as it takes to open it.
class ScratchName {
 public:
  explicit ScratchName(const Path& folder) : file_(File::create_unique(folder)) {}
  ScratchName(const ScratchName&) = delete;
  ScratchName& operator=(const ScratchName&) = delete;
  ~ScratchName() { file_.unlink(); }

  const Path& path() const { return file_.path(); }

 private:
  File file_;
};

void create_folder(const Path& folder);

/// The error for a system call that has just failed: "PATH: cannot ACTION: " and `errno` in words.
Error system_failure(std::string_view action, const Path& path);

}  // namespace rondo::io
