#include "io/file.hpp"

#include <cerrno>
#include <cstdlib>
#include <utility>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/hash.hpp"

namespace rondo::io {
namespace {

constexpr std::string_view kScratchPrefix = "rondo-scratch-";

File open_writable(const Path& path, int flags) {
  const int descriptor = ::open(path.c_str(), flags | O_RDWR | O_CLOEXEC, 0666);
  if (descriptor < 0) throw system_failure((flags & O_CREAT) != 0 ? "create" : "open", path);
  return {descriptor, path};
}

File create_unique(const Path& folder) {
  std::string name = folder / fmt::format("{}XXXXXX", kScratchPrefix);
  const int descriptor = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor < 0) throw system_failure("create a scratch file (see --scratch-dir)", folder);
  return {descriptor, name};
}

}  // namespace

Error system_failure(std::string_view action, const Path& path) {
  const int cause = errno;
  const bool lacks_scratch_room =
      (cause == ENOSPC || cause == EDQUOT) && path.filename().string().starts_with(kScratchPrefix);
  return failure("{}: cannot {}: {}{}", path.string(), action, describe_errno(cause),
                 lacks_scratch_room ? "; name a folder with more room in --scratch-dir" : "");
}

File File::open(const Path& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) {
    // Any other cause, such as an unreachable file server, may be gone when the job is retried.
    const bool is_bad_path = errno == ENOENT || errno == ENOTDIR || errno == EACCES ||
                             errno == ELOOP || errno == ENAMETOOLONG || errno == ENXIO;
    throw Error(is_bad_path ? ExitCode::bad_input : ExitCode::failed,
                system_failure("open", path).what());
  }
  File file(descriptor, path);
  if (S_ISDIR(file.status().st_mode)) throw bad_input("{}: is a folder, not a file", path.string());
  return file;
}

File File::create(const Path& path) { return open_writable(path, O_CREAT | O_TRUNC); }
File File::open_to_update(const Path& path) { return open_writable(path, 0); }
File File::open_or_create(const Path& path) { return open_writable(path, O_CREAT); }

File File::scratch(const Path& folder) {
  File file = create_unique(folder);
  unlink(file.path().c_str());
  return file;
}

File File::scratch_beside(const Path& output) {
  File file = scratch(std::filesystem::absolute(output).parent_path());
  file.path_ = output;
  return file;
}

File File::slice(std::shared_ptr<const File> whole, Range bytes) {
  File file(-1, whole->path());
  struct stat status = whole->status();
  status.st_size = static_cast<off_t>(bytes.size());
  file.detached_ = std::make_shared<Detached>(Detached{status, std::move(whole), bytes.begin});
  return file;
}

File::File(File&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)),
      path_(std::move(other.path_)),
      detached_(std::move(other.detached_)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(path_, other.path_);
  std::swap(detached_, other.detached_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

File File::duplicate() const {
  File copy(detached_ ? -1 : fcntl(descriptor_, F_DUPFD_CLOEXEC, 0), path_);
  if (!detached_ && copy.descriptor_ < 0) throw system_failure("read", path_);
  copy.detached_ = detached_;
  return copy;
}

void File::release_descriptor() {
  detached_ = std::make_shared<Detached>(Detached{status()});
  close(std::exchange(descriptor_, -1));
}

struct stat File::status() const {
  if (detached_) return detached_->status;
  struct stat status {};
  if (fstat(descriptor_, &status) != 0) throw system_failure("examine", path_);
  return status;
}

std::uint64_t File::identity() const {
  const struct stat status = this->status();
  return hash_text(fmt::format("{} {} {}.{}", status.st_ino, status.st_size, status.st_ctim.tv_sec,
                               status.st_ctim.tv_nsec),
                   detached_ ? detached_->offset : 0);
}

bool File::has_name() const {
  struct stat named {};
  return stat(path_.c_str(), &named) == 0 && named.st_ino == status().st_ino;
}

void File::read(std::uint64_t offset, std::span<std::byte> bytes) const {
  if (detached_) {
    if (detached_->whole) return detached_->whole->read(detached_->offset + offset, bytes);
    const File opened = open(path_);
    if (opened.identity() == identity()) return opened.read(offset, bytes);
    throw bad_input("{}: the file changed while it was in use", path_.string());
  }
  while (!bytes.empty()) {
    const ssize_t count =
        pread(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw system_failure("read", path_);
    if (count == 0) throw bad_input("{}: the file shrank while it was in use", path_.string());
    bytes = bytes.subspan(count);
    offset += count;
  }
}

std::string File::read_text(std::uint64_t offset, std::size_t size) const {
  std::string text(size, '\0');
  read(offset, std::as_writable_bytes(std::span(text)));
  return text;
}

void File::write(std::uint64_t offset, std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw system_failure("write", path_);
    bytes = bytes.subspan(count);
    offset += count;
  }
}

bool File::try_lock() const {
  // An SMB share reports another process's lock as EACCES.
  return flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || (errno != EWOULDBLOCK && errno != EACCES);
}

void File::truncate(std::uint64_t size) const {
  if (ftruncate(descriptor_, static_cast<off_t>(size)) != 0) throw system_failure("write", path_);
}

void File::sync() const {
  if (fsync(descriptor_) != 0) throw system_failure("write", path_);
}

ScratchName::ScratchName(const Path& folder) : file_(create_unique(folder)) {}
ScratchName::~ScratchName() { unlink(path().c_str()); }

void create_folder(const Path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw failure("{}: cannot create the folder: {}", folder.string(), error.message());
}

}  // namespace rondo::io
