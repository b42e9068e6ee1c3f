// The build writes the definition of this function (cmake/WriteVersion.cmake).
#pragma once

namespace rondo {

/// Returns the release and a digest of the sources, as in "rondo 0.1.0 (sources 0123456789ab)".
const char* version();

}  // namespace rondo
