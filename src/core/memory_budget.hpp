// A limit on a process's resident memory, which its work is planned to stay under.
#pragma once

#include <cstddef>
#include <string_view>

namespace rondo {

inline constexpr std::size_t kMebibyte = std::size_t{1} << 20U;

class MemoryBudget {
 public:
  /// From now on, the allocator returns large blocks to the system as soon as they are freed.
  explicit MemoryBudget(std::size_t bytes);

  std::size_t bytes() const { return bytes_; }
  /// What the process holds now, and the most that it has held.
  static std::size_t held();
  static std::size_t peak();

  /// Throws if the budget is below `least`, and names the smallest that works.
  void require(std::size_t least, std::string_view purpose) const;

 private:
  std::size_t bytes_;
};

}  // namespace rondo
