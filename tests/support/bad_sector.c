// A disk with one unreadable byte, as a library for LD_PRELOAD. Any read or pread of the file
// $BAD_FILE that covers the position $BAD_BYTE fails with EIO.
#define _GNU_SOURCE
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int hits_bad_byte(int descriptor, off_t first, size_t size) {
  const off_t bad = atoll(getenv("BAD_BYTE"));
  struct stat opened;
  struct stat named;
  return first <= bad && bad < first + (off_t)size && fstat(descriptor, &opened) == 0 &&
         stat(getenv("BAD_FILE"), &named) == 0 && opened.st_dev == named.st_dev &&
         opened.st_ino == named.st_ino;
}

ssize_t read(int descriptor, void* data, size_t size) {
  if (!hits_bad_byte(descriptor, lseek(descriptor, 0, SEEK_CUR), size))
    return syscall(SYS_read, descriptor, data, size);
  errno = EIO;
  return -1;
}

ssize_t pread(int descriptor, void* data, size_t size, off_t first) {
  if (!hits_bad_byte(descriptor, first, size))
    return syscall(SYS_pread64, descriptor, data, size, first);
  errno = EIO;
  return -1;
}
