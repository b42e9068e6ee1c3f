// Records the timelines of all ranks, and writes them as one file in Chrome's trace event format,
// which Perfetto opens.
#pragma once

#include "comm/communicator.hpp"
#include "io/file.hpp"

namespace rondo::train {

/// Collective. Starts recording, and returns the trace's origin in seconds on this rank's clock.
/// The hosts' clocks differ, so the origin is the moment when all ranks leave a barrier.
double start_trace(const comm::Communicator& comm);

/// Collective. Stops recording. Rank 0 receives one rank's events at a time, and writes them.
void write_trace(const comm::Communicator& comm, double origin, const io::Path& path);

}  // namespace rondo::train
