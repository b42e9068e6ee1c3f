// Gives the MPI tests their ranks.
#pragma once

#include "comm/cluster.hpp"

namespace rondo::test {

/// Returns all ranks of the test run. Every rank makes all ranks' inputs from one seed, and so can
/// work out the right answer without communicating.
const comm::Cluster& cluster();
inline const comm::Communicator& world() { return cluster().world; }

}  // namespace rondo::test
