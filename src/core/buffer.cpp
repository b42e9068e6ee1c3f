#include "core/buffer.hpp"

#include <sys/mman.h>

#include "core/error.hpp"
#include "core/range.hpp"

namespace rondo {

void* allocate_aligned(std::size_t bytes) {
  // The adjacent-line prefetcher loads two cache lines at a time.
  constexpr std::size_t cache_line_pair = 128;
  constexpr std::size_t huge_page = std::size_t{2} << 20U;
  const std::size_t alignment = bytes >= huge_page / 4 ? huge_page : cache_line_pair;
  const std::size_t rounded = round_up(bytes, alignment);
  void* memory = std::aligned_alloc(alignment, rounded);
  if (memory == nullptr) throw failure("out of memory: cannot allocate {} MiB", bytes >> 20U);
  // The kernel may ignore this. With huge pages, random and strided accesses miss the TLB less.
  if (alignment == huge_page) madvise(memory, rounded, MADV_HUGEPAGE);
  return memory;
}

}  // namespace rondo
