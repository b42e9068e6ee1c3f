// Steers results that matter from standard output to a file that Rondo writes itself.
//
// Under mpirun or srun, a rank's standard output is a pipe to the launcher. The launcher writes it
// on, and mpirun says nothing and exits with 0 if that fails, as on a full disk.
#include <unistd.h>

#include "cli/common_flags.hpp"
#include "comm/collectives.hpp"
#include "comm/session.hpp"
#include "core/log.hpp"

namespace rondo::cli {
namespace {

namespace fs = std::filesystem;

/// Whether the standard output of a process is known to be something that can fill up.
bool prints_to_storage(pid_t process) {
  const io::Path stream = fmt::format("/proc/{}/fd/{}", process, STDOUT_FILENO);
  std::error_code is_unknown;
  return fs::is_regular_file(stream, is_unknown) ||
         fs::read_symlink(stream, is_unknown) == "/dev/full";
}

}  // namespace

void add_rows_output(Command& command, io::Path& path) {
  command.output("output", path, io::FileKind::text, "Where to write (default: standard output)");
}

void check_rows_output(const comm::Communicator& world, const io::Path& path) {
  comm::on_root(world, [&] {
    if (!path.empty() || !comm::is_launched() || prints_to_storage(getpid())) return;
    if (prints_to_storage(getppid())) {
      throw bad_input(
          "standard output goes to a file through the launcher, which would not report a full "
          "disk; "
          "name the file with --output");
    }
    log::warning("a launcher may not report a failed write to standard output; --output is safer");
  });
}

void check_scores_output(const comm::Communicator& world, const io::Path& summary_path) {
  if (!world.is_root() || !summary_path.empty() || !comm::is_launched()) return;
  if (!prints_to_storage(getpid()) && prints_to_storage(getppid()))
    log::warning("a launcher may not report a failed write to standard output; --summary is safer");
}

}  // namespace rondo::cli
