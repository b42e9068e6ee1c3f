// The program. It sets up what belongs to the process, such as signals and MPI, runs one command,
// and prints any error.
#include <algorithm>
#include <csignal>
#include <cstdio>

#include <sys/resource.h>

#include "cli/command_line.hpp"
#include "cli/signals.hpp"
#include "comm/collectives.hpp"
#include "comm/session.hpp"
#include "core/log.hpp"
#include "core/machine.hpp"
#include "core/version.hpp"
#include "io/text_output.hpp"

namespace rondo::cli {
namespace {

void prepare_process() {
  // A file that is too large, or a closed pipe, becomes an error from `write`.
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
  // A log may come in thousands of files, which all stay open.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

/// This comes before all else, since two versions may not even agree on what to send next.
void require_same_version(const comm::Communicator& world) {
  std::string roots = version();
  comm::broadcast_all(world, roots);
  comm::together(world, [&] {
    if (roots == version()) return;
    throw bad_input("rank {} on {} runs {}, and rank 0 runs {}; install one version on all hosts",
                    world.rank(), machine::host_name(), version(), roots);
  });
}

/// Prints the help or the version without MPI, which cannot start everywhere. False if the
/// arguments ask for something else, or if there are ranks, which must answer once.
bool answer_alone(const std::vector<std::string>& arguments) {
  const auto is_question = [](const std::string& word) {
    return word == "--help" || word == "--help-all" || word == "-h" || word == "--version";
  };
  if (comm::is_launched() || std::ranges::none_of(arguments, is_question)) return false;
  const Request request = parse_command_line(arguments);
  if (request.command != nullptr) return false;
  io::write_text("-", request.text);
  return true;
}

void run(const comm::Communicator& world, const std::vector<std::string>& arguments) {
  prepare_process();
  log::set_enabled(world.is_root());
  require_same_version(world);
  Request request;
  comm::together(world, [&] { request = parse_command_line(arguments); });
  if (request.command == nullptr) {
    return comm::on_root(world, [&] { io::write_text("-", request.text); });
  }
  if (!request.command->saves_on_stop()) end_process_on_signals();
  request.command->run(RunContext::current(), world);
}

void report(const Error& error) {
  const bool is_fault = error.code() != ExitCode::stopped;
  log::from_any_rank(fmt::format("{}{}", is_fault ? "error: " : "", error.what()));
}

}  // namespace
}  // namespace rondo::cli

int main(int argc, char** argv) {
  using namespace rondo;
  // It is never destroyed, since a signal may come while the process exits.
  static auto* const context = new RunContext;
  const RunContext::Scope scope(*context);
  cli::catch_signals(*context);
  try {
    const std::vector<std::string> arguments(argv + 1, argv + argc);
    if (cli::answer_alone(arguments)) return static_cast<int>(ExitCode::done);
    const auto work = [&](const comm::Communicator& world) { cli::run(world, arguments); };
    return static_cast<int>(comm::run_session(cli::report, work));
  } catch (const std::exception& exception) {  // The ranks could not be connected.
    std::fprintf(stderr, "error: %s\n", exception.what());
    return static_cast<int>(as_error(exception).code());
  }
}
