// Ends a job whose ranks cannot all go on, with one message.
//
// A thread on each rank sends heartbeats to the next rank, whatever the main thread is doing. So a
// rank that is dead, stopped or cut off shows within a short deadline, at a cost that does not grow
// with the job, while one that is merely busy may take its time.
//
// A rank that gives up calls the roll, which the other ranks' threads answer. That shows who is
// missing, and who is busy with what. It is also an election: only the first caller reports, or the
// lowest of those that call at once.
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

  /// Reports the error, unless another rank reports its own, and aborts all ranks.
  [[noreturn]] void abort(const Error& error, bool names_busy_ranks);

 private:
  struct Verdict {
    Error error;
    bool names_busy_ranks;
  };

  int next() const { return (rank_ + 1) % size_; }
  int previous() const { return (rank_ + size_ - 1) % size_; }
  void watch(const std::stop_token& dismissed);
  void post(Note::Kind kind, int to);
  double tick(double seconds, const std::stop_token& dismissed = {});
  void take(const Note& note);
  void listen_for(double seconds);
  [[noreturn]] void end_job(const Verdict& verdict);
  std::string describe_roll(bool names_busy_ranks) const;
  std::string describe(const std::vector<int>& ranks) const;

  RunContext& context_ = RunContext::current();  // The thread shares it with its creator.
  int rank_;
  int size_;
  Report report_;
  std::vector<std::string> hosts_;  // By rank.

  // The main thread sets the one, and then the other.
  std::optional<Verdict> verdict_;
  std::atomic<bool> has_given_up_ = false;

  // The thread's own.
  ControlChannel channel_;
  double silence_ = 0;    // Of the previous rank.
  bool is_mute_ = false;  // The main thread is blocked inside MPI.
  bool has_heard_farewell_ = false;
  bool is_another_reporting_ = false;
  std::vector<std::optional<Note>> answers_;  // By rank, once this one has called the roll.

  std::jthread thread_;
};

}  // namespace rondo::comm
