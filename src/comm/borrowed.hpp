// Rondo inside a program that starts and ends MPI itself. There is no session, and no watchdog.
#pragma once

#include <mpi.h>

#include "comm/communicator.hpp"

namespace rondo::comm {

class Guest {
 public:
  /// Collective. A group of the same ranks, which leaves `theirs` as it is. It and those made from
  /// it are freed with their last handle.
  static Communicator join(MPI_Comm theirs, const Limits& limits);
};

}  // namespace rondo::comm
