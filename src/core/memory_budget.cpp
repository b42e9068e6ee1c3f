#include "core/memory_budget.hpp"

#include <malloc.h>

#include "core/error.hpp"
#include "core/machine.hpp"
#include "core/range.hpp"

namespace rondo {

MemoryBudget::MemoryBudget(std::size_t bytes) : bytes_(bytes) {
  mallopt(M_MMAP_THRESHOLD, static_cast<int>(kMebibyte / 2));
}

std::size_t MemoryBudget::held() {
  malloc_trim(0);
  return static_cast<std::size_t>(machine::rss_mib() * kMebibyte);
}

std::size_t MemoryBudget::peak() {
  return static_cast<std::size_t>(machine::peak_rss_mib() * kMebibyte);
}

void MemoryBudget::require(std::size_t least, std::string_view purpose) const {
  if (least <= bytes_) return;
  // The suggestion includes a margin, since resident memory varies a little from run to run.
  constexpr std::size_t margin = 4 * kMebibyte;
  throw bad_input("--memory-budget is too small for {}; the smallest that works is {}MiB", purpose,
                  ceil_div(least + margin, kMebibyte));
}

}  // namespace rondo
