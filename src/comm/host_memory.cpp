#include "comm/host_memory.hpp"

#include <cerrno>

#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "comm/collectives.hpp"
#include "comm/memory_limit.hpp"
#include "core/buffer.hpp"

namespace rondo::comm {
namespace {

/// Maps the shared memory with this id into the process. Returns null if that fails.
std::shared_ptr<void> attach(int id, std::size_t bytes) {
  void* data = shmat(id, nullptr, 0);
  if (reinterpret_cast<std::intptr_t>(data) == -1) return nullptr;
  madvise(data, bytes, MADV_HUGEPAGE);
  return {data, shmdt};
}

/// Spreads pages that nobody has touched yet over the NUMA nodes. Otherwise they would all lie on
/// the node of the rank that fills them, whose memory channels would then serve the whole host.
void interleave(void* data, std::size_t bytes) {
  // The kernel leaves out the nodes that do not exist. If it refuses, the memory is only slower.
  const unsigned long all_nodes = ~0UL;
  syscall(SYS_mbind, data, bytes, MPOL_INTERLEAVE, &all_nodes, 8 * sizeof all_nodes, 0);
}

/// Returns whether `id` names the memory that the host's first rank has just made. For a rank in
/// another IPC namespace, the same number names other memory, or none.
bool is_same_memory(int id, std::size_t bytes) {
  shmid_ds status{};
  return shmctl(id, IPC_STAT, &status) == 0 && status.shm_segsz == bytes &&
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
  bytes = std::max<std::size_t>(bytes, 1);  // The system refuses an empty allocation.
  require_memory(cluster.world, cluster.host, cluster.host.is_root() ? bytes : 0, purpose,
                 "ask for more memory, or keep a graph on disk with --memory-budget");
  int id = -1;
  int cause = 0;
  on_each_host(cluster, [&] {
    if (cluster.host.size() == 1) {
      // A rank alone takes private memory, because most systems give huge pages only to that.
      data_ = {allocate_aligned(bytes), [](void* data) { std::free(data); }};
      return;
    }
    id = shmget(IPC_PRIVATE, bytes, 0600);
    if (id >= 0) data_ = attach(id, bytes);
    if (!data_) cause = errno;
    if (data_) interleave(data_.get(), bytes);
    // Removing it at once prevents a leak. Linux keeps it, and lets others attach it, for as long
    // as any process is attached.
    if (id >= 0) shmctl(id, IPC_RMID, nullptr);
  });
  id = broadcast(cluster.host, id);
  if (!data_ && is_same_memory(id, bytes)) data_ = attach(id, bytes);
  if (max(cluster.world, data_ ? 0 : 1) == 0) return;
  cause = max(cluster.world, cause);
  throw CannotShare(failure("a host's ranks cannot share {}: {}", purpose,
                            cause != 0 ? describe_errno(cause)
                                       : "give their containers one IPC namespace, or pass "
                                         "--ranks-per-host 1"));
}

}  // namespace rondo::comm
