#include "core/stop.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <limits>

#include "core/error.hpp"
#include "core/termination.hpp"
#include "core/timeline.hpp"

namespace rondo::stop {
namespace {

struct KnownCause {
  std::string_view name;
  int signal = 0;
};

/// In the order of `Cause`.
constexpr std::array<KnownCause, 6> kCauses{{{"nothing"},
                                             {"--max-seconds"},
                                             {"SIGUSR1", SIGUSR1},
                                             {"SIGTERM", SIGTERM},
                                             {"SIGHUP", SIGHUP},
                                             {"SIGINT", SIGINT}}};
/// Programs such as `timeout` deliver one interrupt twice, so a quicker repeat does not count.
constexpr double kSecondsBetweenInterrupts = 0.3;
constexpr double kNever = std::numeric_limits<double>::infinity();

std::atomic<Cause> latest_request = Cause::none;
std::atomic<bool> signals_end_process = false;
std::atomic<double> first_interrupt = kNever;
std::atomic<double> budget_end = kNever;
std::atomic<const char*> abandonable_activity = nullptr;
double budget_begin = 0;
/// A script starts its background jobs with SIGINT ignored, since Ctrl-C at the terminal is not
/// meant for them. A SIGINT that is sent with `kill` still is.
bool is_background_job = false;

static_assert(decltype(latest_request)::is_always_lock_free &&
                  decltype(first_interrupt)::is_always_lock_free,
              "a signal handler sets them");

void on_signal(int signal, siginfo_t* origin, void* /*context*/) {
  if (signal == SIGINT && is_background_job && origin->si_code != SI_USER) return;
  const auto* const known = std::ranges::find(kCauses, signal, &KnownCause::signal);
  request(static_cast<Cause>(known - kCauses.begin()));
  bool is_insistent = false;
  if (signal == SIGINT) {
    const double now = timeline::now();
    is_insistent = now - first_interrupt > kSecondsBetweenInterrupts;
    first_interrupt = std::min<double>(first_interrupt, now);
  }
  if (signals_end_process || is_insistent) termination::request(signal);
}

bool is_ignored(int signal) {
  struct sigaction action {};
  sigaction(signal, nullptr, &action);
  return action.sa_handler == SIG_IGN;
}

}  // namespace

void catch_signals() {
  budget_begin = timeline::now();
  termination::start();
  is_background_job = is_ignored(SIGINT);
  struct sigaction action {};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  for (const int signal : {SIGUSR1, SIGTERM, SIGINT}) sigaction(signal, &action, nullptr);
  // Under nohup, a closed terminal is no reason to stop.
  if (!is_ignored(SIGHUP)) sigaction(SIGHUP, &action, nullptr);
}

void release_signals() {
  signals_end_process = true;
  const int signal = kCauses.at(static_cast<std::size_t>(latest_request.load())).signal;
  if (signal != 0) termination::request(signal);
}

void set_budget(double seconds) { budget_end = budget_begin + seconds; }

void request(Cause cause) { latest_request = cause; }

Cause requested() {
  const Cause cause = latest_request;
  return cause == Cause::none && timeline::now() >= budget_end ? Cause::budget : cause;
}

std::string_view name_of(Cause cause) { return kCauses.at(static_cast<std::size_t>(cause)).name; }

Abandonable::Abandonable(const char* activity) { abandonable_activity = activity; }

Abandonable::~Abandonable() { abandonable_activity = nullptr; }

void check() {
  const char* const activity = abandonable_activity;
  if (activity == nullptr || requested() == Cause::none) return;
  throw stopped("stopped by {} {}", name_of(requested()), activity);
}

}  // namespace rondo::stop
