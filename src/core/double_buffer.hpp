// Two objects that take turns: the next one is prepared while the current one is in use.
#pragma once

#include <array>
#include <cstddef>

namespace rondo {

template <class T>
class DoubleBuffer {
 public:
  /// Constructs both objects from the same arguments.
  template <class... Arguments>
  explicit DoubleBuffer(Arguments&&... arguments) : both_{T(arguments...), T(arguments...)} {}

  T& current() { return both_[current_]; }
  T& next() { return both_[1 - current_]; }
  /// Makes the next object the current one, and returns it.
  T& advance() { return both_[current_ = 1 - current_]; }

 private:
  std::array<T, 2> both_;
  std::size_t current_ = 0;
};

}  // namespace rondo
