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

constexpr double kTickSeconds = 0.1;
constexpr double kRollCallSeconds = 2;
constexpr double kAbortSeconds = 5;

}  // namespace

Watchdog::Watchdog(const Communicator& comm, MPI_Comm channel, Report report)
    : rank_(comm.rank()),
      size_(comm.size()),
      report_(std::move(report)),
      hosts_(host_names(comm)),
      channel_(channel),
      thread_([this](const std::stop_token& dismissed) { watch(dismissed); }) {}

void Watchdog::abort(const Error& error, bool names_busy_ranks) {
  verdict_ = {error, names_busy_ranks};
  has_given_up_ = true;
  while (true) nap(kAbortSeconds);
}

void Watchdog::watch(const std::stop_token& dismissed) {
  // When a rank dies, mpirun sends SIGTERM to the others a second later, and then kills them.
  constexpr double suspicious_seconds = 0.6;
  const RunContext::Scope scope(context_);
  const std::atomic<double>& deadline_seconds = context_.heartbeats.deadline_seconds;
  bool has_warned = false;
  while (!dismissed.stop_requested()) {
    if (channel_.has_sent_all()) post(Note::Kind::heartbeat, next());
    silence_ += tick(kTickSeconds, dismissed);
    context_.heartbeats.are_overdue = silence_ > deadline_seconds / 3;
    if (has_given_up_) end_job(verdict_.value());
    if (silence_ > deadline_seconds) {
      end_job({failure("waited {} s in phase {} for a sign of life (see --watchdog)",
                       deadline_seconds.load(), timeline::phase()),
               false});
    }
    if (silence_ > suspicious_seconds && stop::requested() == stop::Cause::termination &&
        !is_another_reporting_ && !std::exchange(has_warned, true)) {
      log::from_any_rank(fmt::format("warning: SIGTERM came in phase {}, after {} fell silent",
                                     timeline::phase(), describe({previous()})));
    }
  }
  // MPI must not end with notes on their way.
  post(Note::Kind::farewell, next());
  while (!has_heard_farewell_ || !channel_.has_sent_all()) tick(1e-3);
}

void Watchdog::post(Note::Kind kind, int to) {
  Note note{kind, rank_, stop::requested(), !timeline::is_waiting() && !has_given_up_, {}};
  std::string_view(timeline::phase()).copy(note.phase.data(), note.phase.size() - 1);
  channel_.post(note, to);
}

/// Naps, and then exchanges notes. Returns the time that has passed, less any for which the process
/// was suspended: a job that a scheduler has paused has missed no deadline.
double Watchdog::tick(double seconds, const std::stop_token& dismissed) {
  const Stopwatch watch;
  nap(seconds, dismissed);
  const std::optional<std::vector<Note>> notes = channel_.exchange();
  is_mute_ = !notes;
  if (notes) std::ranges::for_each(*notes, [&](const Note& note) { take(note); });
  return std::min(watch.seconds(), 3 * kTickSeconds);
}

void Watchdog::take(const Note& note) {
  if (note.kind == Note::Kind::roll_call) {
    is_another_reporting_ |= answers_.empty() || note.from < rank_;
    post(Note::Kind::answer, note.from);
  } else if (note.kind == Note::Kind::answer) {
    answers_.at(note.from) = note;
  } else {
    silence_ = 0;
    has_heard_farewell_ = note.kind == Note::Kind::farewell;
    // A signal may miss the one rank that the others wait for.
    if (stop::requested() == stop::Cause::none && note.stop != stop::Cause::none)
      context_.request_stop(note.stop);
  }
}

void Watchdog::listen_for(double seconds) {
  for (double passed = 0; passed < seconds;) passed += tick(kTickSeconds / 10);
}

void Watchdog::end_job(const Verdict& verdict) {
  has_given_up_ = true;
  const bool misses_previous = silence_ > context_.heartbeats.deadline_seconds;
  // Of many ranks that give up at once, most hear a call before their turn comes. Mute ones hear
  // nothing, and leave the launcher time to end them instead.
  const double turn = is_mute_ ? kAbortSeconds : kTickSeconds;
  listen_for(turn * static_cast<double>(std::bit_width(static_cast<unsigned>(rank_))));
  if (!is_another_reporting_) {
    answers_.resize(size_);
    for (int rank = 0; rank < size_; ++rank) {
      if (rank != rank_) post(Note::Kind::roll_call, rank);
    }
    listen_for(kRollCallSeconds);
  }
  if (is_another_reporting_) {
    listen_for(kRollCallSeconds + kAbortSeconds);
  } else {
    if (misses_previous) answers_[previous()].reset();
    report_({verdict.error.code(), verdict.error.what() + describe_roll(verdict.names_busy_ranks)});
  }
  const DeadlineTimer deadline(kAbortSeconds, verdict.error.code(), [] {});
  if (mpi_mutex.try_lock_for(std::chrono::milliseconds(500))) {
    MPI_Abort(MPI_COMM_WORLD, static_cast<int>(verdict.error.code()));
  }
  std::_Exit(static_cast<int>(verdict.error.code()));
}

std::string Watchdog::describe_roll(bool names_busy_ranks) const {
  if (is_mute_)
    return "; " + describe({rank_}) + " is blocked inside MPI, and cannot ask who is missing";
  std::vector<int> missing;
  std::map<std::string, std::vector<int>> busy;
  for (int rank = 0; rank < size_; ++rank) {
    const std::optional<Note>& answer = answers_[rank];
    if (!answer && rank != rank_) missing.push_back(rank);
    if (answer && answer->is_busy) busy[answer->phase.data()].push_back(rank);
  }
  if (!missing.empty()) return "; no answer from " + describe(missing);
  std::string text;
  for (const auto& [phase, ranks] : busy) {
    text += fmt::format("; still busy in phase {}: {}", phase, describe(ranks));
  }
  return names_busy_ranks ? text : "";
}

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
