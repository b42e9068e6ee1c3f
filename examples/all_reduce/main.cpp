// Averages a gradient over all ranks, as a step of data-parallel training does.
//
//   mpirun -n 4 average
#include <cstdio>
#include <stdexcept>
#include <vector>

#include <mpi.h>
#include <rondo/all_reduce.hpp>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  try {
    rondo::AllReduce all_reduce(MPI_COMM_WORLD);
    std::vector<float> gradient(1'000'000);
    for (int step = 1; step <= 3; ++step) {
      gradient.assign(gradient.size(), static_cast<float>(step * (rank + 1)));
      all_reduce.sum(gradient.data(), gradient.size());
      for (float& value : gradient) value /= static_cast<float>(ranks);
      if (rank == 0) std::printf("step %d: the mean is %g\n", step, gradient.back());
    }
  } catch (const std::runtime_error& error) {
    std::fprintf(stderr, "rank %d: %s\n", rank, error.what());
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
}
