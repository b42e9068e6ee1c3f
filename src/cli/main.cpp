#include <csignal>
#include <cstdio>

#include <sys/resource.h>

#include "rondo/comm/collectives.hpp"
#include "rondo/comm/session.hpp"
#include "rondo/core/log.hpp"
#include "rondo/io/text_output.hpp"

#include "command_line.hpp"
#include "common_flags.hpp"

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

void run(const comm::Communicator& world, const std::vector<std::string>& arguments) {
  Commands commands;
  add_ctr_commands(commands);
  add_graph_file_commands(commands);
  add_gnn_commands(commands);
  add_tool_commands(commands);
  Request request;
  comm::together(world, [&] { request = parse_command_line(commands, arguments); });
  if (request.command == nullptr) {
    return comm::on_root(world, [&] { io::write_text("-", request.text); });
  }
  request.command->require_agreement(world);
  request.command->action(world);
}

ExitCode run_session(const std::vector<std::string>& arguments) {
  const comm::Session session;
  prepare_process();
  log::set_enabled(session.world().is_root());
  try {
    run(session.world(), arguments);
    return ExitCode::done;
  } catch (const std::exception& exception) {
    const Error error = as_error(exception);
    session.fail(error.code(), [&] {
      log::set_enabled(true);
      log::info("error: {}", error.what());
    });
    return error.code();
  }
}

}  // namespace
}  // namespace rondo::cli

int main(int argc, char** argv) {
  try {
    return static_cast<int>(rondo::cli::run_session({argv + 1, argv + argc}));
  } catch (const std::exception& exception) {  // MPI did not start.
    std::fprintf(stderr, "error: %s\n", exception.what());
    return static_cast<int>(rondo::ExitCode::failed);
  }
}
