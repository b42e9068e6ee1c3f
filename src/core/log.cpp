#include "core/log.hpp"

#include <cstdio>
#include <fstream>
#include <mutex>
#include <string>

namespace rondo::log {
namespace {

struct State {
  std::mutex mutex;
  bool enabled = true;
  std::string status;
  std::string backlog;  // The first lines, which precede the run's folder.
  std::ofstream copy;   // A failed write is ignored: a log is no reason to lose a run.
};

State& state() {
  static State instance;
  return instance;
}

/// Prints `lines` in place of the status line, then `status` as the new one.
void show(std::string_view lines, std::string_view status) {
  const std::string_view erase = state().status.empty() ? "" : "\r\033[K";
  const std::string text = fmt::format("{}{}{}", erase, lines, status);
  std::fwrite(text.data(), 1, text.size(), stderr);
  state().status = std::string(status);
}

}  // namespace

void set_enabled(bool enabled) { state().enabled = enabled; }

void copy_to(const std::filesystem::path& path) {
  if (!state().enabled) return;
  const std::scoped_lock lock(state().mutex);
  state().copy = std::ofstream(path, std::ios::app);
  state().copy << std::exchange(state().backlog, {}) << std::flush;
}

void line(std::string_view text) {
  if (state().enabled) from_any_rank(text);
}

void from_any_rank(std::string_view text) {
  constexpr std::size_t max_backlog = 1U << 20U;
  const std::scoped_lock lock(state().mutex);
  const std::string whole = fmt::format("{}\n", text);
  show(whole, state().status);
  if (state().copy.is_open()) {
    state().copy << whole << std::flush;
  } else if (state().backlog.size() < max_backlog) {
    state().backlog += whole;
  }
}

void status(std::string_view text) {
  const std::scoped_lock lock(state().mutex);
  if (state().enabled) show("", text);
}

}  // namespace rondo::log
