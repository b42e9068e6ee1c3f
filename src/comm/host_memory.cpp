// System V segments, not MPI's shared windows: those live in /dev/shm, which a container keeps to
// 64 MiB, and freeing one is collective, which no destructor may be.
#include "comm/host_memory.hpp"

#include <cerrno>

#include <sys/mman.h>
#include <sys/shm.h>

#include "comm/collectives.hpp"
#include "comm/memory_limit.hpp"
#include "core/buffer.hpp"
#include "core/error.hpp"

namespace rondo::comm {
namespace {

/// Null if that fails.
std::shared_ptr<void> attach(int segment, std::size_t bytes) {
  void* data = shmat(segment, nullptr, 0);
  if (reinterpret_cast<std::intptr_t>(data) == -1) return nullptr;
  madvise(data, bytes, MADV_HUGEPAGE);
  return {data, shmdt};
}

/// In another IPC namespace, the number names another segment, or none.
bool is_segment_of(int segment, std::size_t bytes) {
  shmid_ds status{};
  return shmctl(segment, IPC_STAT, &status) == 0 && status.shm_segsz == bytes &&
         (status.shm_perm.mode & SHM_DEST) != 0;
}

}  // namespace

void on_each_host(const Cluster& cluster, const std::function<void()>& work) {
  together(cluster.world, [&] {
    if (cluster.host.is_root()) work();
  });
}

HostMemory::HostMemory(const Cluster& cluster, std::size_t bytes, std::string_view purpose)
    : bytes_(bytes) {
  bytes = std::max<std::size_t>(bytes, 1);  // Other hosts may need some.
  require_memory(cluster.world, cluster.host, cluster.host.is_root() ? bytes : 0, purpose,
                 "ask for more memory, or keep a graph on disk with --memory-budget");
  int segment = -1;
  int cause = 0;
  on_each_host(cluster, [&] {
    if (cluster.host.size() == 1) {
      // Most systems give huge pages to private memory alone.
      data_ = {allocate_aligned(bytes), [](void* data) { std::free(data); }};
      return;
    }
    segment = shmget(IPC_PRIVATE, bytes, 0600);
    if (segment >= 0) data_ = attach(segment, bytes);
    if (!data_) cause = errno;
    // Linux keeps a removed segment, and lets others attach it, while anyone is attached.
    if (segment >= 0) shmctl(segment, IPC_RMID, nullptr);
  });
  segment = broadcast(cluster.host, segment);
  if (!data_ && is_segment_of(segment, bytes)) data_ = attach(segment, bytes);
  if (max(cluster.world, data_ ? 0 : 1) == 0) return;
  cause = max(cluster.world, cause);
  throw CannotShare(failure("a host's ranks cannot share {}: {}", purpose,
                            cause != 0 ? describe_errno(cause)
                                       : "give their containers one IPC namespace, or pass "
                                         "--ranks-per-host 1"));
}

}  // namespace rondo::comm
