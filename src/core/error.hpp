// Library code throws these with the offending value; only `main` prints them.
#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include <fmt/format.h>

namespace rondo {

enum class ExitCode : int { done = 0, failed = 1, bad_input = 2, stopped = 75 };

class Error : public std::runtime_error {
 public:
  Error(ExitCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  ExitCode code() const { return code_; }

 private:
  ExitCode code_;
};

/// The job went wrong although its input was fine: a full disk, a diverged loss.
template <class... Args>
Error failure(fmt::format_string<Args...> format, Args&&... args) {
  return {ExitCode::failed, fmt::format(format, std::forward<Args>(args)...)};
}

/// The user's flags or files are at fault.
template <class... Args>
Error bad_input(fmt::format_string<Args...> format, Args&&... args) {
  return {ExitCode::bad_input, fmt::format(format, std::forward<Args>(args)...)};
}

/// No fault: the job was asked to stop, and the same command with --resume continues it.
template <class... Args>
Error stopped(fmt::format_string<Args...> format, Args&&... args) {
  return {ExitCode::stopped, fmt::format(format, std::forward<Args>(args)...)};
}

/// An error that some caller tells from all others, by `Tag`.
template <class Tag>
class ErrorOf : public Error {
 public:
  explicit ErrorOf(const Error& error) : Error(error) {}
};

/// Any exception as an `Error`.
Error as_error(const std::exception& exception);

/// The system's words for an `errno` value.
std::string describe_errno(int number);

}  // namespace rondo
