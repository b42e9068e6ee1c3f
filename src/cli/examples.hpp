#pragma once

#include <string>
#include <string_view>

#include "cli/command.hpp"

namespace rondo::cli {

/// The end of the help for `usage`, such as "rondo ctr": an example of each command under it.
std::string list_examples(const Commands& commands, std::string_view usage);

}  // namespace rondo::cli
