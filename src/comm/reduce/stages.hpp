// The parts that a `Reducer` builds its reductions from.
#pragma once

#include <memory>

#include "comm/reduce/schedule.hpp"
#include "comm/reduction.hpp"

namespace rondo::comm {

/// Follows a schedule. Reductions that run at once on one communicator need different tags.
std::unique_ptr<Reduction> by_schedule(const Communicator& comm, int tag, Schedule schedule,
                                       std::size_t count, Precision wire);

/// Collective over the cluster. Sums over the ranks of each host, whose first `owners` get equal
/// parts. Throws on all ranks if some cannot share memory.
std::unique_ptr<Reduction> by_shared_memory(const Cluster& cluster, std::size_t count,
                                            std::size_t owners);

/// `outer` sums on, over other ranks, the part that `inner` leaves to this one.
std::unique_ptr<Reduction> nested(std::unique_ptr<Reduction> inner,
                                  std::unique_ptr<Reduction> outer, std::size_t count);

/// sums += terms
void add(std::span<const float> terms, float* sums);

/// The bytes of some of the `count` elements in a buffer.
inline std::span<std::byte> bytes_of(Range some, std::span<std::byte> buffer, std::size_t count) {
  const std::size_t size = count == 0 ? 0 : buffer.size() / count;
  return buffer.subspan(some.begin * size, some.size() * size);
}

}  // namespace rondo::comm
