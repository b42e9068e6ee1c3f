// Stands in for an SMB share, as an LD_PRELOAD library. There, a file that is locked through one
// descriptor cannot be read or written through any other.
#define _GNU_SOURCE
#include <errno.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { kDescriptors = 1024 };
static ino_t inode_locked_by[kDescriptors];

static ino_t inode_of(int descriptor) {
  struct stat status;
  return fstat(descriptor, &status) == 0 ? status.st_ino : 0;
}

static int is_barred(int descriptor) {
  const ino_t inode = inode_of(descriptor);
  for (int other = 0; other < kDescriptors; ++other) {
    if (other != descriptor && inode_locked_by[other] == inode && inode_of(other) == inode) {
      errno = EACCES;
      return 1;
    }
  }
  return 0;
}

int flock(int descriptor, int operation) {
  if (syscall(SYS_flock, descriptor, operation) != 0) {
    errno = EACCES;
    return -1;
  }
  if (descriptor < kDescriptors) inode_locked_by[descriptor] = inode_of(descriptor);
  return 0;
}

ssize_t pread(int descriptor, void* bytes, size_t count, off_t offset) {
  return is_barred(descriptor) ? -1 : syscall(SYS_pread64, descriptor, bytes, count, offset);
}

ssize_t pwrite(int descriptor, const void* bytes, size_t count, off_t offset) {
  return is_barred(descriptor) ? -1 : syscall(SYS_pwrite64, descriptor, bytes, count, offset);
}
