// Lists the parts of a table that is stored as a folder, as Spark and Hive write one
// (docs/tables.md). It goes by names alone, and refuses a folder whose files are plainly not the
// parts of one table, because reading them as one would give a wrong result without any error.
#pragma once

#include <string>
#include <vector>

#include "io/file.hpp"

namespace rondo::io {

/// One level of folders such as `day=2026-03-01`, without its percent escapes.
struct PartitionKey {
  std::string name;
  std::string value;  ///< It is empty for a null.
};

struct TablePart {
  std::string path;  ///< It starts with the path that was listed.
  std::vector<PartitionKey> keys{};
};

/// Returns the parts in a folder and below it, in natural order: part-2 comes before part-10. A
/// path that is no folder is its own only part, and is not opened.
std::vector<TablePart> list_parts(const std::string& path);

/// Returns whether a plain part holds nothing, not even a header.
bool is_blank_part(const File& file);

/// Returns whether `folder` is a table, and a file at `path` is or would be one of its parts.
bool would_be_part(const Path& path, const std::string& folder);

}  // namespace rondo::io
