// Hands items to the threads that own them, for loops such as a scatter-add, whose writes would
// otherwise collide. Each thread sorts its share of the items by owner, and each owner then takes
// its items from all shares, in their first order. So a thread's work is its share, and a result
// does not depend on the number of threads.
#pragma once

#include <numeric>
#include <vector>

#include "core/buffer.hpp"
#include "core/parallel.hpp"

namespace rondo {

/// Returns how many threads should share a sort or a search of this many items. Buckets triple the
/// work on each item, so fewer than four threads would gain nothing over one.
inline std::size_t threads_for_buckets(std::size_t items) {
  const std::size_t threads = std::min(thread_count(), items / 2048);
  return threads < 4 ? 1 : threads;
}

template <class Item>
class ThreadBuckets {
 public:
  /// Calls `list(share, emit)` twice on each of `threads` shares of [0, count). Both times it must
  /// call `emit(owner, item)` for the same items, with owners below `threads`.
  template <class List>
  void fill(std::size_t threads, std::size_t count, const List& list) {
    shares_.resize(threads);
    on_threads(threads, [&](std::size_t thread) {
      const Range range = Range{0, count}.share(thread, threads);
      Share& share = shares_[thread];
      share.starts.assign(threads + 2, 0);
      std::size_t* const starts = share.starts.data();
      list(range, [&](std::size_t owner, const Item&) { ++starts[owner + 2]; });
      std::partial_sum(starts, starts + threads + 2, starts);
      share.items.reset(share.starts.back());
      // Filling a bucket moves its entry to its end, which is where the next one starts.
      Item* const items = share.items.data();
      list(range, [&](std::size_t owner, const Item& item) { items[starts[owner + 1]++] = item; });
    });
  }

  std::size_t threads() const { return shares_.size(); }
  /// Returns an owner's items from one share.
  std::span<Item> of(std::size_t owner, std::size_t share) {
    const std::vector<std::size_t>& starts = shares_[share].starts;
    return Range{starts[owner], starts[owner + 1]}.of(shares_[share].items.span());
  }
  /// Returns all items of a share.
  std::span<Item> from(std::size_t share) { return shares_[share].items.span(); }
  /// Returns the number of items that the owners below this one have.
  std::size_t count_before(std::size_t owner) const {
    std::size_t count = 0;
    for (const Share& share : shares_) count += share.starts[owner];
    return count;
  }

 private:
  struct alignas(64) Share {
    std::vector<std::size_t> starts;
    Buffer<Item> items;
  };

  std::vector<Share> shares_;
};

}  // namespace rondo
