// Writes messages for the user to standard error, or to the current `RunContext`'s listener. Every
// rank and thread may call these functions, but only rank 0's messages are shown.
#pragma once

#include <filesystem>
#include <functional>
#include <string_view>
#include <utility>

#include <fmt/format.h>

namespace rondo {
class Listener;
}

namespace rondo::log {

/// Turns this rank's messages on or off. `from_any_rank` ignores this.
void set_enabled(bool enabled);

/// Appends the lines so far, and all later ones, to a file as well.
void copy_to(const std::filesystem::path& path);

void line(std::string_view text);
/// Shows a line even on a rank other than 0.
void from_any_rank(std::string_view text);

/// Shows `text` below the log until the next call replaces it. Empty text removes it.
void status(std::string_view text);
/// Returns whether a status would be seen, which takes a terminal or a listener.
bool shows_status();

/// Calls `tell` with the context's listener. Returns false if there is none.
bool tell_listener(const std::function<void(Listener&)>& tell);

template <class... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  line(fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void warning(fmt::format_string<Args...> format, Args&&... args) {
  line("warning: " + fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace rondo::log
