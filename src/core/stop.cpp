#include "rondo/core/stop.hpp"

#include <array>
#include <atomic>
#include <csignal>
#include <limits>

#include "rondo/core/error.hpp"
#include "rondo/core/timeline.hpp"

namespace rondo::stop {
namespace {

constexpr std::array kSignals{SIGUSR1, SIGTERM};

std::atomic<Cause> latest_request = Cause::none;
std::atomic<double> budget_end = std::numeric_limits<double>::infinity();
std::atomic<const char*> abandonable_activity = nullptr;
double budget_begin = 0;

static_assert(decltype(latest_request)::is_always_lock_free, "a signal handler sets it");

void on_signal(int number) { request(number == SIGTERM ? Cause::termination : Cause::user_signal); }

}  // namespace

void catch_signals() {
  budget_begin = timeline::now();
  for (const int number : kSignals) std::signal(number, on_signal);
}

void release_signals() {
  for (const int number : kSignals) std::signal(number, SIG_DFL);
  if (latest_request == Cause::termination) std::raise(SIGTERM);
  if (latest_request == Cause::user_signal) std::raise(SIGUSR1);
}

void set_budget(double seconds) { budget_end = budget_begin + seconds; }

void request(Cause cause) { latest_request = cause; }

Cause requested() {
  const Cause cause = latest_request;
  return cause == Cause::none && timeline::now() >= budget_end ? Cause::budget : cause;
}

std::string_view name_of(Cause cause) {
  constexpr std::array<std::string_view, 4> names{"nothing", "--max-seconds", "SIGUSR1", "SIGTERM"};
  return names.at(static_cast<std::size_t>(cause));
}

Abandonable::Abandonable(const char* activity) { abandonable_activity = activity; }

Abandonable::~Abandonable() { abandonable_activity = nullptr; }

void check() {
  const char* const activity = abandonable_activity;
  if (activity == nullptr || requested() == Cause::none) return;
  throw stopped("stopped by {} {}", name_of(requested()), activity);
}

}  // namespace rondo::stop
