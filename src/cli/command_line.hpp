#pragma once

#include <string>
#include <vector>

#include "cli/command.hpp"

namespace rondo::cli {

/// "rondo 0.1.0 (sources 0123456789ab)". The build writes this function.
const char* version();

/// What the arguments ask for: a command, or else some text, such as the help.
struct Request {
  Command* command = nullptr;
  std::string text;
};

/// Sets the chosen command's flags from the arguments, then the environment, then `--config`.
Request parse_command_line(Commands& commands, std::vector<std::string> arguments);

}  // namespace rondo::cli
