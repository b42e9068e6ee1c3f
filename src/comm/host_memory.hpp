#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "comm/cluster.hpp"

namespace rondo::comm {

/// Collective. Runs `work` on the first rank of each host, as `together` does. What it wrote to a
/// `HostMemory` is there for the host's other ranks afterwards.
void on_each_host(const Cluster& cluster, const std::function<void()>& work);

using CannotShare = ErrorOf<struct CannotShareTag>;

/// Uninitialised memory that exists once a host, and that all its ranks see. It goes when the last
/// of them lets go of it, however they end.
class HostMemory {
 public:
  HostMemory() = default;
  /// Collective. `purpose` names it in a message. If the system does not let some host's ranks
  /// share memory, all throw `CannotShare`.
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
