// Lends objects that are costly to make, such as a call's buffers, to one thread at a time. It
// grows to the largest number of concurrent borrowers.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "core/error.hpp"

namespace rondo {

template <class T>
class Pool {
 public:
  /// Calls `use` with an idle object, or with a new one that is made from `arguments`. The object
  /// is kept for the next call, unless `use` throws something other than an `Error`.
  template <class Use, class... Arguments>
  void lend(const Use& use, const Arguments&... arguments) {
    std::unique_ptr<T> item = take();
    if (!item) item = std::make_unique<T>(arguments...);
    try {
      use(*item);
    } catch (const Error&) {
      put(std::move(item));
      throw;
    }
    put(std::move(item));
  }

 private:
  std::unique_ptr<T> take() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return nullptr;
    std::unique_ptr<T> item = std::move(idle_.back());
    idle_.pop_back();
    return item;
  }

  void put(std::unique_ptr<T> item) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(item));
  }

  std::mutex mutex_;
  std::vector<std::unique_ptr<T>> idle_;
};

}  // namespace rondo
