// Turns the program's arguments into a command with its options set, or into a text to print.
#pragma once

#include "commands/commands.hpp"

namespace rondo::cli {

struct Request {
  std::unique_ptr<options::Command> command;
  std::string text;  ///< If there is no command, this is the help or the version.
};

/// Throws if the arguments name no command, or if they do not fit its options.
Request parse_command_line(std::vector<std::string> arguments);

}  // namespace rondo::cli
