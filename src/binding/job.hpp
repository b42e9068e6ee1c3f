// The ranks of a script that mpirun or srun has started. Between its commands, such a script runs
// code of its own for any length of time, and no watchdog looks on.
#pragma once

#include "comm/session.hpp"

namespace rondo::binding {

/// All functions but `world` are collective. They throw if another rank's script has ended.
class Job {
 public:
  /// Returns null if this process is the only rank.
  static std::unique_ptr<Job> join();
  explicit Job(std::unique_ptr<comm::Session> session) : session_(std::move(session)) {}
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  /// Waits until all ranks' scripts have ended.
  ~Job();

  const comm::Communicator& world() const { return session_->world(); }
  void run(const comm::Work& work);
  /// Overwrites the bytes with those of rank 0.
  void broadcast(std::span<std::byte> bytes);

 private:
  /// Waits for all ranks without a deadline, and returns which of them are leaving.
  std::vector<int> meet(bool is_leaving) const;
  void require_all_ranks() const;

  std::unique_ptr<comm::Session> session_;
};

}  // namespace rondo::binding
