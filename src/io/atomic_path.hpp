// A file that is whole or absent: it is written under a temporary name, then synced and renamed.
#pragma once

#include <optional>
#include <string_view>

#include "core/termination.hpp"
#include "io/file.hpp"

namespace rondo::io {

class AtomicPath {
 public:
  /// Every temporary name ends with this.
  static constexpr std::string_view kSuffix = ".partial";

  /// Creates an empty temporary file beside `target`, under a name that no other process has. It is
  /// removed unless it is committed. The new file gets the permissions of its `predecessor`, which
  /// by default is the file at `target`. If there is such a file, the new one is private until
  /// then.
  explicit AtomicPath(Path target, const Path& predecessor = {});

  const Path& target() const { return target_; }
  const Path& temporary() const { return temporary_; }
  void commit();

 private:
  struct Permissions {
    unsigned mode = 0;
    unsigned owner = 0;
    unsigned group = 0;
    std::string access_list;  ///< The POSIX ACL as the kernel stores it; empty if there is none.

    static std::optional<Permissions> of(const Path& path);
    void apply_to(const File& file) const;
  };

  Path target_;
  Path temporary_;
  std::optional<Permissions> permissions_;
  std::optional<termination::TemporaryFile> cleanup_;
};

}  // namespace rondo::io
