// Warns about a rank that slows the job down. All ranks take equally long for a step, because they
// synchronise in it, so the straggler is found as the rank that spends the least time waiting.
#pragma once

#include <string>
#include <vector>

#include "comm/communicator.hpp"

namespace rondo::train {

class Stragglers {
 public:
  /// Collective. Gathers the host names for the warning. `comm` must outlive this object.
  explicit Stragglers(const comm::Communicator& comm);

  void begin_step();
  /// Collective. Compares the ranks every few seconds. `seconds` is the time since training began,
  /// and must be equal on all ranks, because it decides whether they communicate.
  void end_step(double seconds);

 private:
  void compare(double seconds);

  const comm::Communicator& comm_;
  std::vector<std::string> hosts_;
  double compared_at_ = 0;  // The next two count from this time on.
  std::size_t steps_ = 0;
  double busy_seconds_ = 0;
  double next_warning_ = 0;
};

}  // namespace rondo::train
