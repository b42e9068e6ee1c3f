#include "cli/signals.hpp"

#include <algorithm>
#include <array>
#include <csignal>

#include "core/termination.hpp"

namespace rondo::cli {
namespace {

/// The signal for each `stop::Cause`, or 0 if it is none.
constexpr std::array kSignals{0, 0, SIGUSR1, SIGTERM, SIGHUP, SIGINT};
/// Programs such as `timeout` deliver one interrupt twice, so a quicker repeat does not count.
constexpr double kSecondsBetweenInterrupts = 0.3;

RunContext* signalled_context = nullptr;
std::atomic<bool> signals_end_process = false;
std::atomic<double> first_interrupt = std::numeric_limits<double>::infinity();
/// A script starts its background jobs with SIGINT ignored, since Ctrl-C at the terminal is not
/// meant for them. A SIGINT that is sent with `kill` still is.
bool is_background_job = false;

static_assert(std::atomic<stop::Cause>::is_always_lock_free &&
                  std::atomic<double>::is_always_lock_free,
              "a signal handler sets them");

void on_signal(int signal, siginfo_t* origin, void* /*context*/) {
  if (signal == SIGINT && is_background_job && origin->si_code != SI_USER) return;
  signalled_context->request_stop(
      static_cast<stop::Cause>(std::ranges::find(kSignals, signal) - kSignals.begin()));
  bool is_repeated = false;
  if (signal == SIGINT) {
    const double now = timeline::now();
    is_repeated = now - first_interrupt > kSecondsBetweenInterrupts;
    first_interrupt = std::min<double>(first_interrupt, now);
  }
  if (signals_end_process || is_repeated) termination::request(signal);
}

bool is_ignored(int signal) {
  struct sigaction action {};
  sigaction(signal, nullptr, &action);
  return action.sa_handler == SIG_IGN;
}

}  // namespace

void catch_signals(RunContext& context) {
  signalled_context = &context;
  termination::start();
  is_background_job = is_ignored(SIGINT);
  struct sigaction action {};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  for (const int signal : {SIGUSR1, SIGTERM, SIGINT}) sigaction(signal, &action, nullptr);
  // Under nohup, a closed terminal is no reason to stop.
  if (!is_ignored(SIGHUP)) sigaction(SIGHUP, &action, nullptr);
}

void end_process_on_signals() {
  signals_end_process = true;
  const int signal = kSignals.at(static_cast<std::size_t>(signalled_context->stop.request.load()));
  if (signal != 0) termination::request(signal);
}

}  // namespace rondo::cli
