#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "comm/communicator.hpp"

namespace rondo::train {

/// Warns of a rank that holds the others up. All ranks take equally long for a step, since they
/// meet in it; the slow one is the one that spends the least of that time waiting.
class Stragglers {
 public:
  /// Collective.
  explicit Stragglers(const comm::Communicator& comm);

  void begin_step();
  /// Collective. `seconds` is a clock on which all ranks agree.
  void end_step(double seconds);

 private:
  void compare(double seconds);

  const comm::Communicator& comm_;
  std::vector<std::string> hosts_;
  // Since the last comparison.
  double compared_at_ = 0;
  std::size_t steps_ = 0;
  double busy_seconds_ = 0;

  double next_warning_ = 0;
};

}  // namespace rondo::train
