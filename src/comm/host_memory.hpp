// Memory that the ranks of a host share, so that the host holds a graph or a table only once.
//
// It uses System V shared memory and not MPI's shared windows. Those live in /dev/shm, which a
// container limits to 64 MiB, and freeing one is collective, which a destructor must not be.
#pragma once

#include <string_view>

#include "comm/cluster.hpp"

namespace rondo::comm {

/// Collective. Runs `work` on the first rank of each host. If it throws, every rank does, as in
/// `together`. Afterwards, the host's other ranks see what it has written to a `HostMemory`.
void on_each_host(const Cluster& cluster, const std::function<void()>& work);

/// The system does not let the ranks of some host share memory.
using CannotShare = ErrorOf<struct CannotShareTag>;

/// Uninitialised memory that exists once on each host, and that all ranks of the host can read and
/// write. Copies refer to the same memory. It is freed with the last of them, even if the ranks are
/// killed.
class HostMemory {
 public:
  HostMemory() = default;
  /// Collective over the cluster. The ranks of a host pass the same `bytes`. `purpose` names the
  /// contents in error messages. All ranks throw if some host lacks the memory or cannot share it.
  HostMemory(const Cluster& cluster, std::size_t bytes, std::string_view purpose);

  template <class T = std::byte>
  std::span<T> as() const {
    return {static_cast<T*>(data_.get()), bytes_ / sizeof(T)};
  }

 private:
  std::shared_ptr<void> data_;
  std::size_t bytes_ = 0;
};

}  // namespace rondo::comm
