#include "core/log.hpp"

#include <cstdio>

#include "core/machine.hpp"
#include "core/run_context.hpp"

namespace rondo::log {
namespace {

/// Prints `lines` to standard error in place of the status line, and then `status` as the new one.
void show(RunContext::Log& log, std::string_view lines, std::string_view status) {
  const std::string_view erase = log.status.empty() ? "" : "\r\033[K";
  const std::string text = fmt::format("{}{}{}", erase, lines, status);
  std::fwrite(text.data(), 1, text.size(), stderr);
  log.status = std::string(status);
}

}  // namespace

void set_enabled(bool enabled) { RunContext::current().log.is_enabled = enabled; }

void copy_to(const std::filesystem::path& path) {
  RunContext::Log& log = RunContext::current().log;
  if (!log.is_enabled) return;
  const std::scoped_lock lock(log.mutex);
  log.copy = std::ofstream(path, std::ios::app);
  log.copy << std::exchange(log.backlog, {}) << std::flush;
}

void line(std::string_view text) {
  if (RunContext::current().log.is_enabled) from_any_rank(text);
}

void from_any_rank(std::string_view text) {
  constexpr std::size_t max_backlog = 1U << 20U;
  RunContext::Log& log = RunContext::current().log;
  const std::scoped_lock lock(log.mutex);
  const std::string whole = fmt::format("{}\n", text);
  if (log.listener != nullptr) {
    log.listener->on_log(text);
  } else {
    show(log, whole, log.status);
  }
  if (log.copy.is_open()) {
    log.copy << whole << std::flush;
  } else if (log.backlog.size() < max_backlog) {
    log.backlog += whole;
  }
}

void status(std::string_view text) {
  RunContext::Log& log = RunContext::current().log;
  const std::scoped_lock lock(log.mutex);
  if (!log.is_enabled) return;
  if (log.listener != nullptr) return log.listener->on_status(text);
  show(log, "", text);
}

bool shows_status() {
  return RunContext::current().log.listener != nullptr || machine::logs_to_terminal();
}

bool tell_listener(const std::function<void(Listener&)>& tell) {
  RunContext::Log& log = RunContext::current().log;
  if (log.listener == nullptr) return false;
  const std::scoped_lock lock(log.mutex);
  tell(*log.listener);
  return true;
}

}  // namespace rondo::log
