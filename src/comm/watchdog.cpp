#include "comm/watchdog.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include <fmt/ranges.h>

#include "comm/collectives.hpp"
#include "comm/deadline_timer.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "core/timeline.hpp"
#include "core/timer.hpp"

namespace rondo::comm {
namespace {

constexpr double kHeartbeatSeconds = 0.1;
constexpr double kReplySeconds = 2;
constexpr double kAbortSeconds = 5;

}  // namespace

Watchdog::Watchdog(const Communicator& comm, MPI_Comm channel, Report report)
    : rank_(comm.rank()),
      size_(comm.size()),
      report_(std::move(report)),
      hosts_(host_names(comm)),
      channel_(channel),
      thread_([this](const std::stop_token& token) { watch(token); }) {}

void Watchdog::abort(const Error& error, bool names_busy_ranks) {
  failure_ = {error, names_busy_ranks};
  is_aborting_ = true;
  while (true) sleep_for(kAbortSeconds);
}

/// Runs on the watchdog thread. It exchanges heartbeats until the job ends or has to be aborted.
void Watchdog::watch(const std::stop_token& token) {
  // When a rank dies, mpirun sends SIGTERM to the others a second later, and then kills them. So a
  // SIGTERM after a short silence is worth a warning that names the silent rank.
  constexpr double suspicious_seconds = 0.6;
  const RunContext::Scope scope(context_);
  const std::atomic<double>& deadline_seconds = context_.heartbeats.deadline_seconds;
  bool has_warned = false;
  while (!token.stop_requested()) {
    if (channel_.has_sent_all()) post(ControlMessage::Kind::heartbeat, next());
    silent_seconds_ += poll_after(kHeartbeatSeconds, token);
    context_.heartbeats.are_overdue = silent_seconds_ > deadline_seconds / 3;
    if (is_aborting_) abort_job(failure_.value());
    if (silent_seconds_ > deadline_seconds) {
      abort_job({failure("waited {} s in phase {} for a sign of life (see --watchdog)",
                         deadline_seconds.load(), timeline::phase()),
                 false});
    }
    if (silent_seconds_ > suspicious_seconds && stop::requested() == stop::Cause::termination &&
        !is_another_reporting_ && !std::exchange(has_warned, true)) {
      log::from_any_rank(fmt::format("warning: SIGTERM came in phase {}, after {} fell silent",
                                     timeline::phase(), describe({previous()})));
    }
  }
  // MPI_Finalize needs all messages to have been received, so each rank announces its last one.
  post(ControlMessage::Kind::shutdown, next());
  while (!has_previous_shut_down_ || !channel_.has_sent_all()) poll_after(1e-3);
}

void Watchdog::post(ControlMessage::Kind kind, int to) {
  ControlMessage message{
      kind, rank_, stop::requested(), !timeline::is_waiting() && !is_aborting_, {}};
  std::string_view(timeline::phase()).copy(message.phase.data(), message.phase.size() - 1);
  channel_.post(message, to);
}

/// Sleeps, and then exchanges messages. Returns the seconds that have passed. They are capped, so
/// that a job which a scheduler has suspended misses no deadline.
double Watchdog::poll_after(double seconds, const std::stop_token& token) {
  const Stopwatch watch;
  sleep_for(seconds, token);
  const std::optional<std::vector<ControlMessage>> messages = channel_.exchange();
  is_mpi_blocked_ = !messages;
  if (messages)
    std::ranges::for_each(*messages, [&](const ControlMessage& message) { handle(message); });
  return std::min(watch.seconds(), 3 * kHeartbeatSeconds);
}

void Watchdog::handle(const ControlMessage& message) {
  if (message.kind == ControlMessage::Kind::status_query) {
    is_another_reporting_ |= replies_.empty() || message.from < rank_;
    post(ControlMessage::Kind::status_reply, message.from);
  } else if (message.kind == ControlMessage::Kind::status_reply) {
    replies_.at(message.from) = message;
  } else {
    silent_seconds_ = 0;
    has_previous_shut_down_ = message.kind == ControlMessage::Kind::shutdown;
    // Heartbeats spread a request to stop, since a signal may miss the one rank that the others are
    // waiting for.
    if (stop::requested() == stop::Cause::none && message.stop != stop::Cause::none)
      context_.request_stop(message.stop);
  }
}

void Watchdog::poll_for(double seconds) {
  for (double passed = 0; passed < seconds;) passed += poll_after(kHeartbeatSeconds / 10);
}

/// Queries the other ranks and reports the error, unless another rank does so. Then it aborts.
void Watchdog::abort_job(const Failure& cause) {
  is_aborting_ = true;
  const bool misses_previous = silent_seconds_ > context_.heartbeats.deadline_seconds;
  // Each rank first waits for a time that grows with log2(rank). So if many fail at once, most get
  // another's query before they send their own. A rank that cannot use MPI gets no query, and waits
  // longer, to give the launcher time to end it.
  const double delay = is_mpi_blocked_ ? kAbortSeconds : kHeartbeatSeconds;
  poll_for(delay * static_cast<double>(std::bit_width(static_cast<unsigned>(rank_))));
  if (!is_another_reporting_) {
    replies_.resize(size_);
    for (int rank = 0; rank < size_; ++rank) {
      if (rank != rank_) post(ControlMessage::Kind::status_query, rank);
    }
    poll_for(kReplySeconds);
  }
  if (is_another_reporting_) {
    poll_for(kReplySeconds + kAbortSeconds);
  } else {
    if (misses_previous) replies_[previous()].reset();
    report_({cause.error.code(), cause.error.what() + describe_replies(cause.names_busy_ranks)});
  }
  const DeadlineTimer deadline(kAbortSeconds, cause.error.code(), [] {});
  if (mpi_mutex.try_lock_for(std::chrono::milliseconds(500))) {
    MPI_Abort(MPI_COMM_WORLD, static_cast<int>(cause.error.code()));
  }
  std::_Exit(static_cast<int>(cause.error.code()));
}

/// Returns the end of the error message, which names the missing ranks, or else the busy ones.
std::string Watchdog::describe_replies(bool names_busy_ranks) const {
  if (is_mpi_blocked_)
    return "; " + describe({rank_}) + " is blocked inside MPI, and cannot ask who is missing";
  std::vector<int> missing;
  std::map<std::string, std::vector<int>> busy;
  for (int rank = 0; rank < size_; ++rank) {
    const std::optional<ControlMessage>& reply = replies_[rank];
    if (!reply && rank != rank_) missing.push_back(rank);
    if (reply && reply->is_busy) busy[reply->phase.data()].push_back(rank);
  }
  if (!missing.empty()) return "; no answer from " + describe(missing);
  std::string text;
  for (const auto& [phase, ranks] : busy) {
    text += fmt::format("; still busy in phase {}: {}", phase, describe(ranks));
  }
  return names_busy_ranks ? text : "";
}

/// Lists ranks by host, as in "ranks 0-3 on n1, rank 8 on n3".
std::string Watchdog::describe(const std::vector<int>& ranks) const {
  constexpr std::size_t hosts_listed = 8;
  std::map<std::string, std::vector<int>> by_host;
  for (const int rank : ranks) by_host[hosts_[rank]].push_back(rank);
  std::vector<std::string> parts;
  for (const auto& [host, its_ranks] : by_host) {
    if (parts.size() == hosts_listed) {
      parts.push_back(count_of(by_host.size() - hosts_listed, "more host"));
      break;
    }
    parts.push_back(fmt::format("rank{} {} on {}", its_ranks.size() == 1 ? "" : "s",
                                describe_numbers(its_ranks), host));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

}  // namespace rondo::comm
