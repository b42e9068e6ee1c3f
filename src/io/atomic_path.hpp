// Atomic replacement of a file. The new contents are written under a temporary name, synced to disk
// and then renamed, so a reader or a crash sees either the old file or the complete new one.
#pragma once

#include <optional>

#include "core/termination.hpp"
#include "io/file.hpp"

namespace rondo::io {

class AtomicPath {
 public:
  /// Creates an empty file with a unique name beside `target`, which is removed again unless it is
  /// committed. At `commit` it gets the owner and permissions of `predecessor`, which by default is
  /// the file at `target`. If that file exists, only the user can read the new one until then.
  explicit AtomicPath(Path target, const Path& predecessor = {});

  const Path& target() const { return target_; }
  /// Returns the path to write to. It ends in ".partial".
  const Path& temporary() const { return temporary_; }
  /// Syncs the temporary file and renames it to the target.
  void commit();

 private:
  void inherit_permissions(const struct stat& predecessor, int descriptor) const;

  Path target_;
  Path temporary_;
  std::optional<struct stat> predecessor_;
  std::string access_list_;  // The predecessor's POSIX ACL in the kernel's encoding, if it has one.
  std::optional<termination::TemporaryFile> cleanup_;
};

}  // namespace rondo::io
