#include "comm/borrowed.hpp"

#include "comm/mpi_group.hpp"

namespace rondo::comm {

Communicator borrow_communicator(MPI_Comm theirs, const Limits& limits) {
  if (!is_mpi_running()) throw bad_input("MPI has not been started, or has ended");
  if (theirs == MPI_COMM_NULL) throw bad_input("the communicator is MPI_COMM_NULL");
  int joins_two_groups = 0;
  call(MPI_Comm_test_inter, theirs, &joins_two_groups);
  if (joins_two_groups != 0) throw bad_input("the communicator is an intercommunicator");

  // Duplicating blocks without a deadline, so first see that every rank has come.
  Communicator(std::make_shared<MpiGroup>(theirs, false), limits).barrier();
  MPI_Comm ours = duplicate(theirs);
  call(MPI_Comm_set_errhandler, ours, MPI_ERRORS_RETURN);
  return {std::make_shared<MpiGroup>(ours, true), limits};
}

}  // namespace rondo::comm
