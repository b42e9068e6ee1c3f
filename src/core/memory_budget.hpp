// The limit that `--memory-budget` sets on a process's resident memory. Nothing enforces it:
// callers measure what is in use, and plan their buffers to fit the rest.
#pragma once

#include <cstddef>
#include <string_view>

namespace rondo {

inline constexpr std::size_t kMebibyte = std::size_t{1} << 20U;

class MemoryBudget {
 public:
  /// Also makes malloc return large blocks to the system as soon as they are freed. That setting
  /// applies to the whole process, and outlasts this object.
  explicit MemoryBudget(std::size_t bytes);

  std::size_t bytes() const { return bytes_; }
  /// These return the process's current and peak resident memory, in bytes.
  static std::size_t held();
  static std::size_t peak();

  /// Throws if the budget is below `least` bytes. The error suggests the smallest budget that
  /// works.
  void require(std::size_t least, std::string_view purpose) const;

 private:
  std::size_t bytes_;
};

}  // namespace rondo
