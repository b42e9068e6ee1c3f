// The program's entry point. It sets up what belongs to the process, such as signals and MPI, runs
// one command, and prints any error.
#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>

#include <sys/resource.h>

#include "cli/command_line.hpp"
#include "comm/collectives.hpp"
#include "comm/session.hpp"
#include "core/log.hpp"
#include "core/machine.hpp"
#include "core/termination.hpp"
#include "core/version.hpp"
#include "io/text_output.hpp"

namespace rondo::cli {
namespace {

/// The signal for each `stop::Cause`, or 0 for a cause that is not a signal.
constexpr std::array kSignals{0, 0, SIGUSR1, SIGTERM, SIGHUP, SIGINT};
/// Programs such as `timeout` deliver one interrupt twice, so a quicker repeat does not count.
constexpr double kSecondsBetweenInterrupts = 0.3;

RunContext* signalled_context = nullptr;
std::atomic<bool> signals_end_process = false;
std::atomic<double> first_interrupt = std::numeric_limits<double>::infinity();
/// A script starts its background jobs with SIGINT ignored, since Ctrl-C at the terminal is not
/// meant for them. A SIGINT that is sent with `kill` still is.
bool is_background_job = false;

static_assert(std::atomic<stop::Cause>::is_always_lock_free &&
                  std::atomic<double>::is_always_lock_free,
              "a signal handler sets them");

void on_signal(int signal, siginfo_t* origin, void* /*context*/) {
  if (signal == SIGINT && is_background_job && origin->si_code != SI_USER) return;
  signalled_context->request_stop(
      static_cast<stop::Cause>(std::ranges::find(kSignals, signal) - kSignals.begin()));
  bool is_repeated = false;
  if (signal == SIGINT) {
    const double now = timeline::now();
    is_repeated = now - first_interrupt > kSecondsBetweenInterrupts;
    first_interrupt = std::min<double>(first_interrupt, now);
  }
  if (signals_end_process || is_repeated) termination::request(signal);
}

bool is_ignored(int signal) {
  struct sigaction action {};
  sigaction(signal, nullptr, &action);
  return action.sa_handler == SIG_IGN;
}

/// Makes SIGUSR1, SIGTERM, SIGHUP and SIGINT ask `context` to stop. The context must live until the
/// process ends. A second Ctrl-C ends the process without waiting for it to save.
void catch_signals(RunContext& context) {
  signalled_context = &context;
  termination::start();
  is_background_job = is_ignored(SIGINT);
  struct sigaction action {};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  for (const int signal : {SIGUSR1, SIGTERM, SIGINT}) sigaction(signal, &action, nullptr);
  // Under nohup, a closed terminal is no reason to stop.
  if (!is_ignored(SIGHUP)) sigaction(SIGHUP, &action, nullptr);
}

/// Makes those signals remove the temporary files and end the process, which suits a command that
/// has nothing to save. This also applies to a signal that has come already.
void end_process_on_signals() {
  signals_end_process = true;
  const int signal = kSignals.at(static_cast<std::size_t>(signalled_context->stop.request.load()));
  if (signal != 0) termination::request(signal);
}

void prepare_process() {
  // A file that is too large, or a closed pipe, becomes an error from `write`.
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
  // A data set may consist of thousands of files, which all stay open.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

/// Collective. Throws unless all ranks run the same version. It must be the first collective call,
/// since two versions may not agree on what to send next.
void require_same_version(const comm::Communicator& world) {
  std::string root_version = version();
  comm::broadcast_all(world, root_version);
  comm::together(world, [&] {
    if (root_version == version()) return;
    throw bad_input("rank {} on {} runs {}, and rank 0 runs {}; install one version on all hosts",
                    world.rank(), machine::host_name(), version(), root_version);
  });
}

/// Prints the help or the version without MPI, which cannot start everywhere. Returns false if the
/// arguments ask for something else, or under a launcher, where only rank 0 should print.
bool print_help_without_mpi(const std::vector<std::string>& arguments) {
  const auto is_help_flag = [](const std::string& word) {
    return word == "--help" || word == "--help-all" || word == "-h" || word == "--version";
  };
  if (comm::is_launched() || std::ranges::none_of(arguments, is_help_flag)) return false;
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
  // The context is never destroyed, since a signal may come while the process exits.
  static auto* const context = new RunContext;
  const RunContext::Scope scope(*context);
  cli::catch_signals(*context);
  try {
    const std::vector<std::string> arguments(argv + 1, argv + argc);
    if (cli::print_help_without_mpi(arguments)) return static_cast<int>(ExitCode::done);
    const auto work = [&](const comm::Communicator& world) { cli::run(world, arguments); };
    return static_cast<int>(comm::run_session(cli::report, work));
  } catch (const std::exception& exception) {  // The ranks could not be connected.
    std::fprintf(stderr, "error: %s\n", exception.what());
    return static_cast<int>(as_error(exception).code());
  }
}
