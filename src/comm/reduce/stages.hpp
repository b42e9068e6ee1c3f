// The two kinds of reduction that a `Reducer` combines: by messages, and through shared memory.
#pragma once

#include "comm/reduce/schedule.hpp"
#include "comm/reduction.hpp"

namespace rondo::comm {

/// Returns a reduction of `count` floats that sends the messages of `schedule`. Reductions that run
/// at the same time on one communicator need different tags.
std::unique_ptr<Reduction> by_schedule(const Communicator& comm, int tag, Schedule schedule,
                                       std::size_t count, Precision wire);

/// Collective over the cluster. Returns a reduction over the ranks of this host, of which the first
/// `owners` get equal segments. Throws `CannotShare` on all ranks if some cannot share memory.
std::unique_ptr<Reduction> by_shared_memory(const Cluster& cluster, std::size_t count,
                                            std::size_t owners);

/// Adds the values in `terms`, which have this precision, to the floats in `sums`.
void accumulate(const std::byte* terms, Precision precision, std::span<std::byte> sums);

}  // namespace rondo::comm
