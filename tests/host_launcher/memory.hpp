// The simulated GPU's memory, and the host's pinned memory.
#pragma once

#include <cstddef>

namespace rondo::host_launcher {

/// While this object lives, the GPU's memory can be read and written. At any other time, that ends
/// the process.
class OpenMemory {
 public:
  OpenMemory();
  OpenMemory(const OpenMemory&) = delete;
  OpenMemory& operator=(const OpenMemory&) = delete;
  ~OpenMemory();
};

/// Faults unless these bytes lie within one pinned range. Other copies would block the host.
void require_pinned(const void* data, std::size_t bytes);

/// Runs all that is queued on any stream, as freeing memory does.
void synchronize_all();

}  // namespace rondo::host_launcher
