// Locates an array's bytes in an array file, so that direct I/O can read them without HDF5.
#pragma once

#include "io/disk.hpp"

namespace rondo::io {

/// Returns the bytes of the file that hold an array's rows, one after another. It returns nothing
/// if the array is empty, or if the file at `path` is no longer the one with this `digest`.
std::optional<Extent> find_array_extent(const Path& path, const std::string& digest,
                                        const std::string& array);

}  // namespace rondo::io
