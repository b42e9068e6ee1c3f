// Describes a command's options, for `--help` and for docs/options.md.
#pragma once

#include "options/option_set.hpp"

namespace rondo::options {

enum class Listing { common, all };

/// Returns the options by group, wrapped to 100 columns. `Listing::common` lists only those that
/// are marked as common, unless none is.
std::string help_text(const OptionSet& options, Listing listing);

/// Returns a Markdown table for each group.
std::string reference_tables(const OptionSet& options);

}  // namespace rondo::options
