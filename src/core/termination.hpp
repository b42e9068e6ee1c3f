// Ends the process on a signal without leaving half-written files behind.
//
// A signal handler may do almost nothing, so it only wakes a thread. That thread removes the files
// that are registered here, and then raises the signal again with its default action.
#pragma once

#include <string>

namespace rondo::termination {

/// Starts that thread. Call it once, before installing a handler that calls `request`.
void start();

/// Ends the process soon, with this signal. It is safe to call from a signal handler.
void request(int signal);

/// While one exists, a signal does not end the process. Hold one across a few quick steps that must
/// all happen or none, such as renaming files that belong together.
class Postponement {
 public:
  Postponement();
  Postponement(const Postponement&) = delete;
  Postponement& operator=(const Postponement&) = delete;
  ~Postponement();
};

/// Owns the name of a temporary file, which is removed when this object is destroyed or a signal
/// ends the process.
class TemporaryFile {
 public:
  explicit TemporaryFile(std::string path);
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile();

 private:
  std::string path_;
};

}  // namespace rondo::termination
