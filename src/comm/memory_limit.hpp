// Checks that allocations fit before they are made. The ranks of a host share its memory, or the
// lower limit that a cgroup sets. Linux grants an allocation that is too large, and then kills the
// process without a message when it is used, so the ranks add up their needs beforehand.
#pragma once

#include <string_view>

#include "comm/communicator.hpp"

namespace rondo::comm {

/// Collective over `all`, of which `host` is the part on this host. Each rank passes the `bytes`
/// that it is about to allocate. If on any host those do not fit beside what its ranks already
/// hold, all ranks throw `bad_input`. The message starts with `purpose` and ends with `remedy`.
void require_memory(const Communicator& all, const Communicator& host, std::size_t bytes,
                    std::string_view purpose, std::string_view remedy);

/// Collective. Returns `budget`, the bytes that each rank is asked to stay within, or less if some
/// host cannot give that much to each of its ranks. All ranks get the same figure.
std::size_t fit_memory_budget(const Communicator& all, std::size_t budget);

}  // namespace rondo::comm
