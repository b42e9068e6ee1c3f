// Copies a compressed file, a tar archive's member or a pipe to a plain file, for readers that
// seek.
#pragma once

#include "io/file.hpp"

namespace rondo::io {

/// Returns whether `file` must be unpacked before it can be read at any offset, as a pipe must too.
bool needs_unpacking(const File& file);

/// Appends the contents of `source` to `target`. From an archive it takes the file named `member`,
/// in whichever folder, and throws unless there is exactly one. Returns whether it was an archive.
bool unpack(const File& source, std::string_view member, const File& target);

}  // namespace rondo::io
