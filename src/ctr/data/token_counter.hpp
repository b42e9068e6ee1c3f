// Counts any number of distinct tokens exactly, in bounded memory.
//
// A cache in each thread absorbs the frequent tokens. It is two-way set-associative, and a new
// token evicts the rarer of its set. What falls out goes to the rank that owns the token, and there
// into one of many partitions of a scratch file. At the end each partition is added up in memory.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "comm/sites.hpp"
#include "core/buffer.hpp"
#include "io/file.hpp"
#include "table/transform.hpp"

namespace rondo::ctr {

class TokenCounter {
 public:
  using RareToken = table::TrainingRecord::RareToken;

  static constexpr std::size_t kPartitionEntries = 1U << 20U;

  /// `tokens` estimates the calls to `add` over all ranks, and sets the number of partitions.
  TokenCounter(comm::Communicator comm, std::size_t tokens, io::File scratch,
               std::size_t partition_entries = kPartitionEntries);

  /// Counts one token. Threads may call this concurrently, each with its own number.
  void add(std::size_t thread, std::size_t field, table::TokenKey key) {
    Cache& cache = caches_[thread];
    __builtin_prefetch(cache.set_of(key));
    cache.queue[cache.queued] = {key, static_cast<std::uint32_t>(field), 1};
    if (++cache.queued == cache.queue.size()) cache.count_queue();
  }

  /// Collective. Moves what left the caches to disk. Call it often enough to bound memory.
  void spill();

  struct Vocabularies {
    std::vector<std::vector<table::TokenKey>> keys;  ///< Sorted.
    /// How often each of those keys was seen. A count stops at 2³⁰.
    std::vector<std::vector<std::uint32_t>> counts;
    /// How many of each field's tokens are not among its keys.
    std::vector<std::uint32_t> rare_counts;
    /// As many of the most frequent among those as a transform records, sorted by key.
    std::vector<RareToken> rare_tokens;
  };
  using IsKnown = std::function<bool(std::size_t field, table::TokenKey key)>;

  static std::uint32_t saturated(std::uint64_t count) {
    return static_cast<std::uint32_t>(std::min<std::uint64_t>(count, kMaxCount));
  }

  /// Collective. Returns on every rank, for each field, the keys that were seen at least its
  /// `min_counts` times. Those that pass `is_known`, which threads call at once, need to be seen
  /// only once. With `sites`, it counts the tokens of all of them.
  Vocabularies finish(std::span<const std::size_t> min_counts, const IsKnown& is_known = {},
                      const comm::Sites* sites = nullptr) &&;

 private:
  static constexpr std::size_t kCacheSets = 1U << 16U;
  static constexpr std::uint32_t kMaxCount = 1U << 30U;

  struct Entry {
    table::TokenKey key = 0;
    std::uint32_t field = 0;
    std::uint32_t count = 0;
  };
  /// Tokens wait in a queue while their sets are fetched from memory.
  struct alignas(128) Cache {
    Cache();
    Entry* set_of(table::TokenKey key) const { return &slots[2 * (key % kCacheSets)]; }
    void count_queue();

    Buffer<Entry> slots;
    std::array<Entry, 128> queue;
    std::size_t queued = 0;
    std::vector<Entry> evicted;
  };
  struct Partition {
    std::vector<Entry> pending;
    std::vector<std::uint64_t> page_offsets;
  };

  void store(const Entry& entry);
  /// Returns each of a partition's tokens once, with its count, among entries whose count is 0.
  std::vector<Entry> totals_of(const Partition& partition) const;
  /// Collective. Calls `visit` with the totals of each of this rank's partitions, from several
  /// threads, but never from two at once. It gets those that pass `comes_first`, and then the
  /// others.
  template <class ComesFirst, class Visit>
  void for_each_partition(const ComesFirst& comes_first, const Visit& visit) const;
  /// Collective over all sites. Returns the totals over the sites of all tokens that may be
  /// frequent.
  std::vector<Entry> count_over_sites(const comm::Sites& sites,
                                      std::span<const std::size_t> min_counts,
                                      const IsKnown& is_known) const;

  comm::Communicator comm_;
  io::File scratch_;
  std::uint64_t scratch_bytes_ = 0;
  std::vector<std::uint64_t>
      stored_;  // For each field, the number of tokens in this rank's partitions.
  std::vector<Cache> caches_;
  std::vector<Partition> partitions_;
};

}  // namespace rondo::ctr
