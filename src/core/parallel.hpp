// Parallel loops within one rank. They run on OpenMP's thread pool, which oneDNN uses too.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>

#include "core/range.hpp"

namespace rondo {

/// Asks OpenMP for this many threads. `thread_count` then returns how many it really gives, which
/// may be fewer. A thread must call this, or hold a `OneThread`, before it multiplies matrices.
///
/// It also makes each thread flush denormal numbers to zero: Adam's moments decay into that range,
/// where arithmetic is many times slower.
void set_thread_count(int threads);
std::size_t thread_count();
/// Returns the limit that OMP_THREAD_LIMIT sets.
int thread_limit();

/// Saves the thread count and the denormal mode, and restores them when it is destroyed.
class SavedThreadSettings {
 public:
  SavedThreadSettings();
  SavedThreadSettings(const SavedThreadSettings&) = delete;
  SavedThreadSettings& operator=(const SavedThreadSettings&) = delete;
  ~SavedThreadSettings();

 private:
  int threads_;
  int is_dynamic_;
  unsigned denormal_mode_;
};

/// While this object exists, parallel loops and matrix products of the calling thread run serially.
class OneThread {
 public:
  OneThread();
  OneThread(const OneThread&) = delete;
  OneThread& operator=(const OneThread&) = delete;
  ~OneThread();

 private:
  int before_;
};

/// Calls `body(thread)` for each thread in [0, threads), in parallel. Inside it,
/// `thread_count` is 1. If several throw, the exception of the lowest reaches the caller.
void on_threads(std::size_t threads, const std::function<void(std::size_t)>& body);

/// Splits [0, count) evenly over the threads, and calls `body(range)` on each. It uses fewer
/// threads where a range would otherwise be shorter than `grain`.
template <class Body>
void parallel_for(std::size_t count, std::size_t grain, const Body& body) {
  const std::size_t threads = std::min(thread_count(), count / std::max<std::size_t>(grain, 1));
  if (threads <= 1) return body(Range{0, count});
  on_threads(threads, [&](std::size_t thread) { body(Range{0, count}.share(thread, threads)); });
}

}  // namespace rondo
