// Detects lost ranks, and aborts a broken job with a single error message.
//
// The ranks form a ring, in which a thread on each sends heartbeats to the next, whatever the main
// thread is doing. So a rank that is dead, stopped or unreachable is noticed within a short
// deadline, while one that is merely busy may take its time. A rank's cost does not grow with the
// job.
//
// Before a rank aborts the job, it sends a status query to all others. Their replies show which
// ranks are missing, and which are busy in which phase. The query also elects the rank that prints
// the error: the first to send one, or the lowest of those that send one at the same time.
#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "comm/control_channel.hpp"
#include "comm/session.hpp"
#include "core/run_context.hpp"

namespace rondo::comm {

class Watchdog {
 public:
  /// Collective, as is the destructor. `channel` has the same ranks as `comm`, and is for the
  /// watchdog alone.
  Watchdog(const Communicator& comm, MPI_Comm channel, Report report);

  /// Reports the error, unless another rank reports its own, and aborts all ranks. With
  /// `names_busy_ranks`, the message also lists the ranks that are still working.
  [[noreturn]] void abort(const Error& error, bool names_busy_ranks);

 private:
  struct Failure {
    Error error;
    bool names_busy_ranks;
  };

  int next() const { return (rank_ + 1) % size_; }
  int previous() const { return (rank_ + size_ - 1) % size_; }
  void watch(const std::stop_token& token);
  void post(ControlMessage::Kind kind, int to);
  double poll_after(double seconds, const std::stop_token& token = {});
  void handle(const ControlMessage& message);
  void poll_for(double seconds);
  [[noreturn]] void abort_job(const Failure& cause);
  std::string describe_replies(bool names_busy_ranks) const;
  std::string describe(const std::vector<int>& ranks) const;

  RunContext& context_ = RunContext::current();  // The thread shares the context of its creator.
  int rank_;
  int size_;
  Report report_;
  std::vector<std::string> hosts_;  // The name of each rank's host.

  // The main thread stores `failure_` and then sets the flag, which publishes it to the thread.
  std::optional<Failure> failure_;
  std::atomic<bool> is_aborting_ = false;

  // Only the watchdog thread uses these.
  ControlChannel channel_;
  double silent_seconds_ = 0;    // The time since the previous rank's last heartbeat.
  bool is_mpi_blocked_ = false;  // Whether the main thread keeps this one out of MPI.
  bool has_previous_shut_down_ = false;
  bool is_another_reporting_ = false;
  // Each rank's reply. It is empty until this rank has sent a status query.
  std::vector<std::optional<ControlMessage>> replies_;

  std::jthread thread_;
};

}  // namespace rondo::comm
