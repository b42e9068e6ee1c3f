#include "core/termination.hpp"

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include <semaphore.h>
#include <unistd.h>

namespace rondo::termination {
namespace {

struct Registry {
  std::recursive_mutex mutex;
  std::multiset<std::string> paths;
  int postponements = 0;
};

/// Returns the process's registry. It is never destroyed, since a signal may come during exit.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

std::atomic<int> pending_signal = 0;
sem_t wake_up;

static_assert(decltype(pending_signal)::is_always_lock_free, "a signal handler sets it");

[[noreturn]] void clean_up_and_end() {
  registry().mutex.lock();
  for (const std::string& path : registry().paths) unlink(path.c_str());
  const int signal = pending_signal;
  std::signal(signal, SIG_DFL);
  std::raise(signal);
  std::_Exit(128 + signal);  // The first process of a container ignores its own signals.
}

}  // namespace

void start() {
  sem_init(&wake_up, 0, 0);
  std::thread([] {
    while (sem_wait(&wake_up) != 0) continue;
    clean_up_and_end();
  }).detach();
}

void request(int signal) {
  pending_signal = signal;
  sem_post(&wake_up);
}

Postponement::Postponement() {
  registry().mutex.lock();
  // Ctrl-C also ends the program that feeds a pipe, so what was read since may be cut short. It
  // must not be committed just because this thread was quicker than the one that cleans up.
  if (registry().postponements++ == 0 && pending_signal != 0) clean_up_and_end();
}

Postponement::~Postponement() {
  --registry().postponements;
  registry().mutex.unlock();
}

TemporaryFile::TemporaryFile(std::string path) : path_(std::move(path)) {
  const std::scoped_lock lock(registry().mutex);
  registry().paths.insert(path_);
}

TemporaryFile::~TemporaryFile() {
  const std::scoped_lock lock(registry().mutex);
  unlink(path_.c_str());
  registry().paths.erase(registry().paths.find(path_));
}

}  // namespace rondo::termination
