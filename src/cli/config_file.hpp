#pragma once

#include <map>
#include <string>

#include "cli/command.hpp"

namespace rondo::cli {

/// What the user said for a flag, and where.
struct Setting {
  std::string origin;
  Values values;
};

/// The keys of a flat TOML file, as flag names.
std::map<std::string, Setting> read_config_file(const io::Path& path);

}  // namespace rondo::cli
