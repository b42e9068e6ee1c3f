#include "cli/standard_output.hpp"

#include <unistd.h>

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

void check_rows_output(const comm::Communicator& world, const io::Path& path) {
  comm::on_root(world, [&] {
    if (!path.empty() || !comm::is_launched() || prints_to_storage(getpid())) return;
    if (prints_to_storage(getppid())) {
      throw bad_input(
          "standard output goes to a file through the launcher, which would not report a full "
          "disk; name the file with --output");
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
