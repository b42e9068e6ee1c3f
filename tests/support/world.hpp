#pragma once

#include "comm/cluster.hpp"

namespace rondo::test {

/// All ranks of the test run. Every rank makes all ranks' inputs from one seed, and so can work out
/// the right answer alone.
const comm::Cluster& cluster();
inline const comm::Communicator& world() { return cluster().world; }

}  // namespace rondo::test
