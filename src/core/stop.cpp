#include "core/stop.hpp"

#include <array>

#include "core/error.hpp"
#include "core/run_context.hpp"

namespace rondo::stop {

void set_budget(double seconds) {
  RunContext::Stop& state = RunContext::current().stop;
  state.deadline = state.start + seconds;
}

Cause requested() {
  const RunContext::Stop& state = RunContext::current().stop;
  const Cause cause = state.request;
  return cause == Cause::none && timeline::now() >= state.deadline ? Cause::budget : cause;
}

std::string_view name_of(Cause cause) {
  constexpr std::array names{"nothing", "--max-seconds", "SIGUSR1", "SIGTERM", "SIGHUP", "SIGINT"};
  return names.at(static_cast<std::size_t>(cause));
}

Interruptible::Interruptible(const char* activity) {
  RunContext::current().stop.interruptible_activity = activity;
}

Interruptible::~Interruptible() { RunContext::current().stop.interruptible_activity = nullptr; }

void check() {
  const char* const activity = RunContext::current().stop.interruptible_activity;
  if (activity == nullptr || requested() == Cause::none) return;
  throw stopped("stopped by {} {}", name_of(requested()), activity);
}

}  // namespace rondo::stop
