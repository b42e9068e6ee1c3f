// Makes one table of several files (docs/tables.md). The `key=value` folders above a part become
// its last columns, and the parts' columns are aligned by name.
#pragma once

#include <span>

#include "table/source.hpp"

namespace rondo::table {

/// Opens files and folders as one source, which is one chunk and can be read once. It opens one
/// part at a time, and owns it. The columns are those of the first part, whose header is found by
/// `options.hints`. A later part must have the same ones, in any order, or no header.
std::unique_ptr<Source> open_table(std::span<const std::string> paths, OpenOptions options);

/// Adds a constant column for each key, unless the source has a column of that name itself.
std::unique_ptr<Source> with_keys(std::unique_ptr<Source> source,
                                  std::span<const io::PartitionKey> keys);

}  // namespace rondo::table
