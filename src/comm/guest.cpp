#include "rondo/comm/guest.hpp"

#include "mpi_handle.hpp"

namespace rondo::comm {

Communicator Guest::join(MPI_Comm theirs, const Limits& limits) {
  if (!is_mpi_running()) throw bad_input("MPI has not been started, or has ended");
  if (theirs == MPI_COMM_NULL) throw bad_input("the communicator is MPI_COMM_NULL");
  int joins_two_groups = 0;
  call(MPI_Comm_test_inter, theirs, &joins_two_groups);
  if (joins_two_groups != 0) throw bad_input("the communicator is an intercommunicator");

  const auto borrowed = std::make_shared<Communicator::Handle>();
  borrowed->group = theirs;
  Communicator ours = Communicator(borrowed, limits).duplicate();
  ours.handle_->is_freed = true;
  call(MPI_Comm_set_errhandler, ours.handle_->group, MPI_ERRORS_RETURN);
  return ours;
}

}  // namespace rondo::comm
