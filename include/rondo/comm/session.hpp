#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "rondo/comm/communicator.hpp"
#include "rondo/core/error.hpp"

namespace rondo::comm {

inline constexpr double kDefaultWatchdogSeconds = 60;

/// Whether mpirun or srun has started this process as a rank.
bool is_launched();

/// MPI's lifetime, and that of the watchdog. A process has one, whether or not a launcher started
/// it.
class Session {
 public:
  /// Shows the error that ends a job. It is called on one rank, by any thread.
  using Report = std::function<void(const Error&)>;

  explicit Session(Report report);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  /// Collective. Calls `work(world)`. If that throws on all ranks, they report the error and return
  /// its code; if only on some, the job is aborted within a few seconds.
  ExitCode run(const std::function<void(const Communicator&)>& work);

 private:
  Report report_;
  std::optional<Communicator> world_;
  std::optional<Communicator> failures_;
  std::unique_ptr<class Watchdog> watchdog_;
};

}  // namespace rondo::comm
