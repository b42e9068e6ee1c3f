#include "io/atomic_path.hpp"

#include <cerrno>
#include <random>

#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

namespace rondo::io {
namespace {

constexpr const char* kAccessListAttribute = "system.posix_acl_access";

/// Turns "model.h5" into "model.0f3a91c2.h5.partial". A long name is shortened to stay legal.
Path random_name_beside(const Path& target) {
  return target.parent_path() /
         fmt::format("{}.{:08x}{}.partial", target.stem().string().substr(0, 200),
                     std::random_device()(), target.extension().string().substr(0, 20));
}

/// Makes a rename in `folder` durable. Errors are ignored, because some network file systems refuse
/// to sync a folder and do not need it.
void sync_folder(const Path& folder) {
  const File opened(open(folder.empty() ? "." : folder.c_str(), O_RDONLY | O_CLOEXEC), folder);
  if (opened.descriptor() >= 0) fsync(opened.descriptor());
}

}  // namespace

AtomicPath::AtomicPath(Path target, const Path& predecessor) : target_(std::move(target)) {
  const char* const earlier = predecessor.empty() ? target_.c_str() : predecessor.c_str();
  if (struct stat status{}; stat(earlier, &status) == 0) {
    predecessor_ = status;
    access_list_.resize(std::max<ssize_t>(getxattr(earlier, kAccessListAttribute, nullptr, 0), 0));
    getxattr(earlier, kAccessListAttribute, access_list_.data(), access_list_.size());
  }
  const termination::Postponement until_registered;
  int descriptor = -1;
  do {
    temporary_ = random_name_beside(target_);
    descriptor = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                        predecessor_ ? 0600 : 0666);
  } while (descriptor < 0 && errno == EEXIST);
  if (descriptor < 0) throw system_failure("write", target_);
  close(descriptor);
  cleanup_.emplace(temporary_);
}

void AtomicPath::inherit_permissions(const struct stat& predecessor, int descriptor) const {
  // Only root may change a file's owner, and other users may choose only among their own groups. If
  // the group cannot be kept, its permissions are not passed on to a different group.
  const bool keeps_group = fchown(descriptor, predecessor.st_uid, predecessor.st_gid) == 0 ||
                           fchown(descriptor, static_cast<uid_t>(-1), predecessor.st_gid) == 0;
  if (access_list_.empty()) {
    fremovexattr(descriptor, kAccessListAttribute);  // The file may have inherited the folder's.
  } else {
    fsetxattr(descriptor, kAccessListAttribute, access_list_.data(), access_list_.size(), 0);
  }
  fchmod(descriptor, predecessor.st_mode & (keeps_group ? ACCESSPERMS : S_IRWXU | S_IRWXO));
}

void AtomicPath::commit() {
  {
    const File file = File::open_to_update(temporary_);
    if (predecessor_) inherit_permissions(*predecessor_, file.descriptor());
    if (fsync(file.descriptor()) != 0) throw system_failure("write", target_);
  }
  const termination::Postponement until_renamed;
  if (rename(temporary_.c_str(), target_.c_str()) != 0) throw system_failure("create", target_);
  cleanup_.reset();
  sync_folder(target_.parent_path());
}

}  // namespace rondo::io
