// Lists Rondo's commands, each with the summary and the example that `--help` shows. The program
// and the Python package both run these.
#pragma once

#include <memory>
#include <vector>

#include "options/command.hpp"

namespace rondo::commands {

struct Entry {
  std::unique_ptr<options::Command> command;
  std::string summary;
  /// The arguments of an example. Each example uses what those before it have written, and
  /// tests/cli/test_help.py runs them in order.
  std::string example;

  /// Returns what follows `rondo`, as in "ctr train".
  const std::string& name() const { return command->options().command(); }
};

std::vector<Entry> make_all();

}  // namespace rondo::commands
