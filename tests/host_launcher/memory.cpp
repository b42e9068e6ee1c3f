// Each allocation ends at an unreadable page, starts out full of NaNs, and keeps its addresses to
// itself after it is freed. So an overrun, a read before a write and a use after free all show.
#include "memory.hpp"

#include <csignal>
#include <cstring>
#include <iostream>
#include <map>

#include <host_launcher.hpp>
#include <sys/mman.h>
#include <unistd.h>

#include "settings.hpp"

namespace rondo::host_launcher {
namespace {

/// Maps the start of each range to its size.
using Ranges = std::map<const std::byte*, std::size_t>;

bool contains(const Ranges& ranges, const void* data, std::size_t bytes) {
  const auto* const begin = static_cast<const std::byte*>(data);
  auto range = ranges.upper_bound(begin);
  return range != ranges.begin() && (--range, begin + bytes <= range->first + range->second);
}

const auto kPageBytes = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
constexpr std::size_t kArenaBytes = std::size_t{1} << 38U;

struct Memory {
  Memory();

  bool is_in_arena(const void* address) const {
    return address >= arena && address < arena + kArenaBytes;
  }

  std::byte* arena = static_cast<std::byte*>(
      mmap(nullptr, kArenaBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  std::size_t arena_used = 0;
  std::size_t bytes_in_use = 0;
  Ranges allocations;
  Ranges pinned;
  bool is_open = false;
  struct sigaction earlier_handler {};
};

Memory& memory() {
  static Memory& instance =
      *new Memory;  // Static buffers may be freed after any destructor has run.
  return instance;
}

/// Explains a bad access by a kernel or to the arena, and lets the access repeat under the earlier
/// handler.
void on_segmentation_fault(int signal, siginfo_t* info, void* /*context*/) {
  if (memory().is_open || memory().is_in_arena(info->si_addr)) {
    const std::string_view text = memory().is_open
                                      ? "host launcher: a kernel left its memory\n"
                                      : "host launcher: the host touched the GPU's memory\n";
    [[maybe_unused]] const auto written = write(STDERR_FILENO, text.data(), text.size());
  }
  sigaction(signal, &memory().earlier_handler, nullptr);
}

Memory::Memory() {
  if (arena == MAP_FAILED) fault("it cannot reserve addresses for the GPU's memory");
  struct sigaction handler {};
  handler.sa_sigaction = on_segmentation_fault;
  handler.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &handler, &earlier_handler);
}

std::span<std::byte> pages_of(const std::byte* data, std::size_t bytes) {
  const std::size_t offset = (data - memory().arena) / kPageBytes * kPageBytes;
  return {memory().arena + offset, round_up(bytes, kPageBytes)};
}

void protect(std::span<std::byte> pages, int access) {
  if (mprotect(pages.data(), pages.size(), access) != 0)
    fault("it cannot protect the GPU's memory");
}

}  // namespace

void fault(const std::string& what) {
  std::cerr << "host launcher: " << what << '\n';
  std::abort();
}

OpenMemory::OpenMemory() {
  memory().is_open = true;
  for (const auto& [data, bytes] : memory().allocations)
    protect(pages_of(data, bytes), PROT_READ | PROT_WRITE);
}

OpenMemory::~OpenMemory() {
  protect({memory().arena, memory().arena_used}, PROT_NONE);
  memory().is_open = false;
}

void require_on_gpu(const void* data, std::size_t bytes, const char* what) {
  if (!contains(memory().allocations, data, bytes))
    fault(std::string(what) + " is not in the GPU's memory");
}

void require_pinned(const void* data, std::size_t bytes) {
  if (!contains(memory().pinned, data, bytes)) fault("a copy's host memory is not pinned");
}

void require_no_host_pointer(std::span<const std::byte> arguments) {
  for (std::size_t at = 0; at + sizeof(void*) <= arguments.size(); at += sizeof(void*)) {
    std::byte* word = nullptr;
    std::memcpy(&word, &arguments[at], sizeof word);
    const auto number = reinterpret_cast<std::uintptr_t>(word);
    // Smaller numbers are sizes, and larger ones are no addresses.
    if (number >> 32U == 0 || number >> 47U != 0) continue;
    if (memory().is_in_arena(word) || contains(memory().pinned, word, 0)) continue;
    const bool is_mapped = msync(word - number % kPageBytes, 1, MS_ASYNC) == 0;
    if (is_mapped) fault("a kernel was given host memory that is not pinned");
  }
}

}  // namespace rondo::host_launcher

using namespace rondo::host_launcher;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): CUDA's names are camel case.

cudaError_t cudaMalloc(void** data, std::size_t bytes) {
  Memory& all = memory();
  if (is_planted("late_shortage") && all.allocations.size() > 30) return cudaErrorMemoryAllocation;
  const std::size_t pages = rondo::round_up(bytes, kPageBytes);
  if (all.bytes_in_use + bytes > total_bytes() || all.arena_used + pages >= kArenaBytes)
    return cudaErrorMemoryAllocation;
  const std::span<std::byte> range(all.arena + all.arena_used, pages);
  protect(range, PROT_READ | PROT_WRITE);
  std::memset(range.data(), 0xFF, pages);
  protect(range, PROT_NONE);
  std::byte* const start = range.last(rondo::round_up(bytes, 16)).data();
  all.allocations[start] = bytes;
  all.arena_used += pages + kPageBytes;
  all.bytes_in_use += bytes;
  *data = start;
  return cudaSuccess;
}

cudaError_t cudaFree(void* data) {
  synchronize_all();
  const auto found = memory().allocations.find(static_cast<std::byte*>(data));
  if (found == memory().allocations.end()) fault("cudaFree was given no allocation");
  const std::span<std::byte> pages = pages_of(found->first, found->second);
  madvise(pages.data(), pages.size(), MADV_DONTNEED);
  memory().bytes_in_use -= found->second;
  memory().allocations.erase(found);
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  *total = total_bytes();
  *free = *total - memory().bytes_in_use;
  return cudaSuccess;
}

cudaError_t cudaHostAlloc(void** data, std::size_t bytes, unsigned /*flags*/) {
  *data = std::malloc(bytes);
  memory().pinned[static_cast<std::byte*>(*data)] = bytes;
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* data) {
  const cudaError_t status = cudaHostUnregister(data);
  std::free(data);
  return status;
}

cudaError_t cudaHostRegister(void* data, std::size_t bytes, unsigned flags) {
  if (bytes == 0 || (flags & cudaHostRegisterMapped) == 0) return cudaErrorInvalidValue;
  if (contains(memory().pinned, data, 1)) return cudaErrorHostMemoryAlreadyRegistered;
  if (!is_planted("unpinned")) memory().pinned[static_cast<std::byte*>(data)] = bytes;
  return cudaSuccess;
}

cudaError_t cudaHostUnregister(void* data) {
  synchronize_all();
  return memory().pinned.erase(static_cast<std::byte*>(data)) > 0
             ? cudaSuccess
             : cudaErrorHostMemoryNotRegistered;
}

cudaError_t cudaHostGetDevicePointer(void** address, void* data, unsigned /*flags*/) {
  *address = data;
  return cudaSuccess;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
