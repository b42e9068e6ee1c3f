// Sets options from the three places where a user may give them. The command line takes precedence
// over a variable such as RONDO_BATCH_SIZE, and that over the TOML file that `--config` names.
#pragma once

#include "options/option_set.hpp"

namespace rondo::options {

/// Sets every option that has a value in one of those places. `arguments` maps the names of
/// options, and "config", to their values on the command line.
void apply_settings(OptionSet& options, const std::map<std::string, Values>& arguments);

}  // namespace rondo::options
