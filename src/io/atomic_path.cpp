#include "io/atomic_path.hpp"

#include <cerrno>
#include <random>
#include <utility>

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

namespace rondo::io {
namespace {

constexpr const char* kAccessListAttribute = "system.posix_acl_access";

/// Turns "model.h5" into "model.0f3a91c2.h5.partial". A long name is shortened to stay legal.
Path random_name_beside(const Path& target) {
  return target.parent_path() /
         fmt::format("{}.{:08x}{}{}", target.stem().string().substr(0, 200), std::random_device()(),
                     target.extension().string().substr(0, 20), AtomicPath::kSuffix);
}

/// Makes a rename durable. Some network file systems refuse to sync a folder, and need no such
/// call.
void sync_folder(const Path& folder) {
  const int descriptor = ::open(folder.empty() ? "." : folder.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}

}  // namespace

std::optional<AtomicPath::Permissions> AtomicPath::Permissions::of(const Path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  std::string list(std::max<ssize_t>(getxattr(path.c_str(), kAccessListAttribute, nullptr, 0), 0),
                   '\0');
  getxattr(path.c_str(), kAccessListAttribute, list.data(), list.size());
  return Permissions{status.st_mode & ACCESSPERMS, status.st_uid, status.st_gid, std::move(list)};
}

void AtomicPath::Permissions::apply_to(const File& file) const {
  // Only root may give a file away, and others may choose only among their own groups. What the
  // earlier file allowed its group is not passed on to another group.
  const int descriptor = file.descriptor();
  const bool keeps_group = fchown(descriptor, owner, group) == 0 ||
                           fchown(descriptor, static_cast<uid_t>(-1), group) == 0;
  if (access_list.empty()) {
    fremovexattr(descriptor, kAccessListAttribute);  // It may have come from the folder.
  } else {
    fsetxattr(descriptor, kAccessListAttribute, access_list.data(), access_list.size(), 0);
  }
  fchmod(descriptor, keeps_group ? mode : mode & ~S_IRWXG);
}

AtomicPath::AtomicPath(Path target, const Path& predecessor)
    : target_(std::move(target)),
      permissions_(Permissions::of(predecessor.empty() ? target_ : predecessor)) {
  const termination::Postponement until_registered;
  int descriptor = -1;
  do {
    temporary_ = random_name_beside(target_);
    descriptor = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                        permissions_ ? 0600 : 0666);
  } while (descriptor < 0 && errno == EEXIST);
  if (descriptor < 0) throw system_failure("write", target_);
  close(descriptor);
  cleanup_.emplace(temporary_);
}

void AtomicPath::commit() {
  {
    const File file = File::open_to_update(temporary_);
    if (permissions_) permissions_->apply_to(file);
    if (fsync(file.descriptor()) != 0) throw system_failure("write", target_);
  }
  const termination::Postponement until_renamed;
  if (rename(temporary_.c_str(), target_.c_str()) != 0) throw system_failure("create", target_);
  cleanup_.reset();
  sync_folder(target_.parent_path());
}

}  // namespace rondo::io
