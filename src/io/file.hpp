// Plain files through POSIX descriptors. A read or a write takes an offset, and either moves all of
// its bytes or throws an error that names the file.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <sys/stat.h>

#include "core/error.hpp"
#include "core/range.hpp"

namespace rondo::io {

using Path = std::filesystem::path;

/// An open file. `read` and `write` may be called from several threads at once.
class File {
 public:
  /// Opens a file for reading. A missing file or a folder is reported as bad input.
  static File open(const Path& path);
  // These three open a file for reading and writing. `create` makes it or empties it,
  // `open_to_update` needs it to exist, and `open_or_create` keeps any contents that it has.
  static File create(const Path& path);
  static File open_to_update(const Path& path);
  static File open_or_create(const Path& path);
  /// Creates an empty file in `folder` and unlinks it, so that not even a crash leaves it behind.
  static File scratch(const Path& folder);
  /// Does so in the folder of `output`, which its errors then name.
  static File scratch_beside(const Path& output);
  /// Returns some bytes of `whole` as a read-only file, which has no descriptor of its own.
  static File slice(std::shared_ptr<const File> whole, Range bytes);

  /// Takes ownership of `descriptor`, which may be -1.
  File(int descriptor, Path path) : descriptor_(descriptor), path_(std::move(path)) {}
  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  /// Returns a second handle for reading, which may outlive this one.
  File duplicate() const;
  /// Gives up the descriptor of a regular file that is only read, since a process may hold few.
  /// Each later read opens the path again, and throws if the file there has changed.
  void release_descriptor();

  const Path& path() const { return path_; }
  int descriptor() const { return descriptor_; }
  /// Returns the result of `fstat`.
  struct stat status() const;
  std::uint64_t size() const { return status().st_size; }
  /// Returns false for a pipe or a device, which can be read only once, in order.
  bool is_regular() const { return S_ISREG(status().st_mode); }
  /// Returns a hash of the inode, the size and the time of the last change. Ranks that get the same
  /// value have opened the same file, even if they run on different hosts.
  std::uint64_t identity() const;
  /// Returns false once the file has been removed, or another file has taken its path.
  bool has_name() const;

  void read(std::uint64_t offset, std::span<std::byte> bytes) const;
  std::string read_text(std::uint64_t offset, std::size_t size) const;
  /// Returns the first `limit` bytes, or the whole file if it is shorter.
  std::string read_head(std::size_t limit) const { return read_text(0, std::min(size(), limit)); }
  void write(std::uint64_t offset, std::span<const std::byte> bytes) const;
  /// Takes an exclusive `flock`, and returns false if another process holds one. On a file system
  /// without locks it succeeds. Keep no data in a locked file: on an SMB share, the lock also
  /// blocks reads and writes through every other descriptor.
  bool try_lock() const;
  void truncate(std::uint64_t size) const;
  void sync() const;

 private:
  /// What stands in for the descriptor of a slice or of a released file.
  struct Detached {
    struct stat status;
    std::shared_ptr<const File> whole{};  // Only a slice has it.
    std::uint64_t offset = 0;
  };

  int descriptor_;
  Path path_;
  std::shared_ptr<const Detached> detached_;
};

/// Creates an empty file with a unique name in a folder, and removes that name when it is
/// destroyed. Whoever has opened the path by then keeps the file.
class ScratchName {
 public:
  explicit ScratchName(const Path& folder);
  ScratchName(const ScratchName&) = delete;
  ScratchName& operator=(const ScratchName&) = delete;
  ~ScratchName();

  const Path& path() const { return file_.path(); }

 private:
  File file_;
};

/// Creates a folder and its parents, unless they exist.
void create_folder(const Path& folder);

/// Returns the error for a system call that has just failed: "PATH: cannot ACTION: ERRNO'S TEXT".
Error system_failure(std::string_view action, const Path& path);

}  // namespace rondo::io
