// The timelines of all ranks, as a file in Chrome's trace event format, which Perfetto opens.
#pragma once

#include "comm/communicator.hpp"
#include "io/file.hpp"

namespace rondo::train {

/// Collective. Returns the time at which the trace starts on this rank's clock. Hosts' clocks
/// differ, so that is when all leave a barrier.
double start_trace(const comm::Communicator& comm);

/// Collective.
void write_trace(const comm::Communicator& comm, double origin, const io::Path& path);

}  // namespace rondo::train
