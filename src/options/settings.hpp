// Sets options from the three places where a user may give them. The command line comes first, then
// a variable such as RONDO_BATCH_SIZE, and then the flat TOML file that `--config` names.
#pragma once

#include "options/option_set.hpp"

namespace rondo::options {

/// `arguments` has the values from the command line, by the names of their options, and by
/// "config".
void apply_settings(OptionSet& options, const std::map<std::string, Values>& arguments);

}  // namespace rondo::options
