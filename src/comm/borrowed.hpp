// Rondo inside a program that starts and ends MPI itself. There is no session, and no watchdog.
#pragma once

#include <mpi.h>

#include "comm/communicator.hpp"

namespace rondo::comm {

/// Collective. Returns a duplicate of `theirs`, which stays as it is. The duplicate, and any group
/// split from it, is freed with its last handle.
Communicator borrow_communicator(MPI_Comm theirs, const Limits& limits);

}  // namespace rondo::comm
