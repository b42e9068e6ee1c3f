// Steers results that matter from standard output to a file that Rondo writes itself.
//
// Under mpirun or srun, a rank's standard output is a pipe to the launcher. The launcher passes it
// on, and mpirun says nothing and exits with 0 if that fails, as it does on a full disk.
#pragma once

#include "comm/communicator.hpp"
#include "io/file.hpp"

namespace rondo::cli {

/// Collective. For a command that prints a line for each row or node unless it has a `path`: throws
/// if a launcher is writing them to a file, and warns if one might be.
void check_rows_output(const comm::Communicator& world, const io::Path& path);

/// Warns if a launcher is writing a test's scores to a file. They are quick to compute again, and
/// Slurm jobs print them, so that is no error.
void check_scores_output(const comm::Communicator& world, const io::Path& summary_path);

}  // namespace rondo::cli
