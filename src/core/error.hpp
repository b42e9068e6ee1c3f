// The exception type of the whole program, which carries an exit code. Code throws it with a
// message that names the offending value, and only `main` prints it.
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

/// Returns the error for a job that failed although its input was fine, as on a full disk.
template <class... Args>
Error failure(fmt::format_string<Args...> format, Args&&... args) {
  return {ExitCode::failed, fmt::format(format, std::forward<Args>(args)...)};
}

/// Returns the error for a mistake in the user's flags or files.
template <class... Args>
Error bad_input(fmt::format_string<Args...> format, Args&&... args) {
  return {ExitCode::bad_input, fmt::format(format, std::forward<Args>(args)...)};
}

/// Returns the error for a job that was asked to stop. The same command with --resume continues it.
template <class... Args>
Error stopped(fmt::format_string<Args...> format, Args&&... args) {
  return {ExitCode::stopped, fmt::format(format, std::forward<Args>(args)...)};
}

/// A distinct subclass of `Error` for each `Tag`, so that a caller can catch just that kind.
template <class Tag>
class ErrorOf : public Error {
 public:
  explicit ErrorOf(const Error& error) : Error(error) {}
};

/// Converts any exception to an `Error`. Those of other types get `ExitCode::failed`.
Error as_error(const std::exception& exception);

/// Returns the system's message for an `errno` value.
std::string describe_errno(int number);

}  // namespace rondo
