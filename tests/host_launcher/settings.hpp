// The variables with which a test shapes the simulated machine.
#pragma once

#include <cstdlib>
#include <string>
#include <string_view>

namespace rondo::host_launcher {

inline std::size_t setting(const char* name, std::size_t otherwise) {
  const char* const text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : otherwise;
}

inline int gpu_count() { return static_cast<int>(setting("HOST_LAUNCHER_GPUS", 1)); }
inline std::size_t total_bytes() { return setting("HOST_LAUNCHER_BYTES", std::size_t{16} << 30U); }

/// Returns whether HOST_LAUNCHER_PLANT asks for this fault. `hang`, `no_route` and `late_shortage`
/// stand for trouble on the machine. Each other fault makes one of the runtime's calls act as if
/// the back end had left it out, which shows that the tests would notice.
inline bool is_planted(std::string_view name) {
  const char* const planted = std::getenv("HOST_LAUNCHER_PLANT");
  return planted != nullptr && name == planted;
}

}  // namespace rondo::host_launcher
