// A compressed file or a tar archive as a plain file, for readers that seek.
#pragma once

#include <string_view>

#include "io/file.hpp"

namespace rondo::io {

/// Whether `file` must be unpacked before it can be read at any offset. That holds for a pipe too.
bool needs_unpacking(const File& file);

/// Writes the contents of `source` to `target`. From an archive it takes the file named `member`,
/// in whichever folder, and throws unless there is exactly one. Returns whether it was an archive.
bool unpack(const File& source, std::string_view member, const File& target);

}  // namespace rondo::io
