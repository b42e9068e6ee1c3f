#pragma once

#include <functional>
#include <optional>

#include "rondo/comm/communicator.hpp"
#include "rondo/core/error.hpp"

namespace rondo::comm {

/// MPI's lifetime. A process has one, whether or not a launcher started it.
class Session {
 public:
  Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  const Communicator& world() const { return *world_; }

  /// Ends a failed job, calling `report` on one rank. If all ranks come here it returns, and the
  /// caller exits normally; if not, it aborts the job within a few seconds.
  void fail(ExitCode code, const std::function<void()>& report) const;

 private:
  std::optional<Communicator> world_;
  std::optional<Communicator> failures_;
};

}  // namespace rondo::comm
