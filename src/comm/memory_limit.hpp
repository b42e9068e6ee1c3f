// The ranks of a host share its memory, or the lower limit that a cgroup sets. Linux grants an
// allocation that is too large, and kills the process once it is used, so ranks check beforehand.
#pragma once

#include <cstddef>
#include <string_view>

#include "comm/communicator.hpp"

namespace rondo::comm {

/// Collective on `all`, of which `host` is the part on this host. Each rank names the `bytes` that
/// it is about to allocate. If those do not fit beside what the ranks hold already, on any host,
/// all ranks throw bad input. The message starts with `purpose` and ends with `remedy`.
void require_memory(const Communicator& all, const Communicator& host, std::size_t bytes,
                    std::string_view purpose, std::string_view remedy);

/// Collective. Returns `budget`, the bytes that each rank is asked to stay within, or less if some
/// host cannot give that much to each of its ranks. All ranks get the same figure.
std::size_t fit_memory_budget(const Communicator& all, std::size_t budget);

}  // namespace rondo::comm
