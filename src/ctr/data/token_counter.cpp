#include "ctr/data/token_counter.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "comm/collectives.hpp"
#include "core/parallel.hpp"
#include "core/random.hpp"

namespace rondo::ctr {
namespace {

constexpr std::size_t kPageEntries = 1024;
/// Each partition has a page in memory.
constexpr std::size_t kMaxPartitions = 1024;

/// Keeps the rare tokens of the highest priorities, in bounded memory. It drops all tokens of one
/// priority together, so the result does not depend on their order or on the ranks.
class RareTokens {
 public:
  using RareToken = TokenCounter::RareToken;

  void add(const RareToken& token) {
    ++by_priority_[token.priority()];
    if (token.priority() < floor_) return;
    tokens_.push_back(token);
    if (tokens_.size() == kMost + kMost / 4) prune();
  }

  /// Collective. Returns the tokens that all ranks keep, sorted by key.
  std::vector<RareToken> finish(const comm::Communicator& comm) && {
    comm.sum(by_priority_);
    prune();
    std::vector<RareToken> all = comm::concatenate(comm, tokens_);
    std::ranges::sort(all, {}, &RareToken::key);
    return all;
  }

 private:
  static constexpr std::size_t kMost = table::TrainingRecord::kMostRareTokens;

  void prune() {
    floor_ = by_priority_.size();
    for (std::size_t kept = 0; floor_ > 0 && (kept += by_priority_[floor_ - 1]) <= kMost;) --floor_;
    std::erase_if(tokens_, [&](const RareToken& token) { return token.priority() < floor_; });
  }

  std::vector<std::uint64_t> by_priority_ = std::vector<std::uint64_t>(1U << 16U);
  std::size_t floor_ = 0;
  std::vector<RareToken> tokens_;
};

}  // namespace

// A key's top bits choose its rank, the next bits its partition, and its low bits a slot in a hash
// table, so that the three choices are independent.

TokenCounter::TokenCounter(comm::Communicator comm, std::size_t tokens, io::File scratch,
                           std::size_t partition_entries)
    : comm_(std::move(comm)),
      scratch_(std::move(scratch)),
      caches_(thread_count()),
      partitions_(std::min(1 + tokens / comm_.size() / partition_entries, kMaxPartitions)) {}

TokenCounter::Cache::Cache() : slots(2 * kCacheSets) { std::ranges::fill(slots, Entry()); }

/// No processor could predict hits and misses, so this loop has no branch on them. It overwrites
/// the queue with what it evicts.
void TokenCounter::Cache::count_queue() {
  std::size_t evictions = 0;
  const auto bit = [](bool condition) { return static_cast<std::uint32_t>(condition); };
  for (const Entry token : std::span(queue).first(std::exchange(queued, 0))) {
    Entry* const set = set_of(token.key);
    Entry& slot = set[bit(set[0].key != token.key) &
                      (bit(set[1].key == token.key) | bit(set[1].count < set[0].count))];
    const Entry old = slot;
    const std::uint32_t is_hit = bit(old.key == token.key) & bit(old.count < kMaxCount);
    slot = {token.key, token.field, old.count * is_hit + 1};
    queue[evictions] = old;
    evictions += (1 - is_hit) & bit(old.count > 0);
  }
  evicted.insert(evicted.end(), queue.begin(), queue.begin() + evictions);
}

void TokenCounter::spill() {
  std::vector<Entry> entries;
  for (Cache& cache : caches_) {
    entries.insert(entries.end(), cache.evicted.begin(), cache.evicted.end());
    cache.evicted.clear();
  }
  entries = comm::route(comm_, std::move(entries),
                        [&](const Entry& entry) { return scale_below(entry.key, comm_.size()); });
  comm::together(comm_, [&] {
    for (const Entry& entry : entries) store(entry);
  });
}

void TokenCounter::store(const Entry& entry) {
  Partition& partition = partitions_[scale_below(entry.key * comm_.size(), partitions_.size())];
  if (entry.field >= stored_.size()) stored_.resize(entry.field + 1);
  stored_[entry.field] += entry.count;
  partition.pending.push_back(entry);
  if (partition.pending.size() < kPageEntries) return;
  scratch_.write(scratch_bytes_, std::as_bytes(std::span(partition.pending)));
  partition.page_offsets.push_back(scratch_bytes_);
  scratch_bytes_ += kPageEntries * sizeof(Entry);
  partition.pending.clear();
}

std::vector<TokenCounter::Entry> TokenCounter::totals_of(const Partition& partition) const {
  // The hash table grows with the distinct keys, and is at most half full.
  std::vector<Entry> totals(4 * kPageEntries);
  std::size_t distinct = 0;
  const auto slot_of = [&](table::TokenKey key) -> Entry& {
    const std::size_t mask = totals.size() - 1;
    std::size_t at = key & mask;
    while (totals[at].count > 0 && totals[at].key != key) at = (at + 1) & mask;
    return totals[at];
  };
  const auto add_up = [&](std::span<const Entry> entries) {
    if (2 * (distinct + entries.size()) > totals.size()) {
      for (const Entry& entry : std::exchange(totals, std::vector<Entry>(2 * totals.size()))) {
        if (entry.count > 0) slot_of(entry.key) = entry;
      }
    }
    for (const Entry& entry : entries) {
      Entry& total = slot_of(entry.key);
      distinct += total.count == 0 ? 1 : 0;
      total = {entry.key, entry.field, std::min(kMaxCount, total.count + entry.count)};
    }
  };
  add_up(partition.pending);
  std::vector<Entry> page(kPageEntries);
  for (const std::uint64_t offset : partition.page_offsets) {
    scratch_.read(offset, std::as_writable_bytes(std::span(page)));
    add_up(page);
  }
  return totals;
}

template <class ComesFirst, class Visit>
void TokenCounter::for_each_partition(const ComesFirst& comes_first, const Visit& visit) const {
  std::mutex mutex;
  const auto sort_out = [&](const Partition& partition) {
    std::vector<Entry> totals = totals_of(partition);
    std::erase_if(totals, [](const Entry& entry) { return entry.count == 0; });
    const auto rest = std::partition(totals.begin(), totals.end(), comes_first);
    const std::scoped_lock lock(mutex);
    visit(std::span<const Entry>(totals.begin(), rest), std::span<const Entry>(rest, totals.end()));
  };
  comm::together(comm_, [&] {
    parallel_for(partitions_.size(), 1, [&](Range range) {
      std::ranges::for_each(range.of(std::span(partitions_)), sort_out);
    });
  });
}

/// A token that is frequent over N sites has at least an Nth of that count at one of them. So the
/// sites first collect those candidates, and then add up their exact counts.
std::vector<TokenCounter::Entry> TokenCounter::count_over_sites(
    const comm::Sites& sites, std::span<const std::size_t> min_counts,
    const IsKnown& is_known) const {
  const auto order_of = [](const comm::KeyCount& entry) {
    return std::pair(entry.key, entry.group);
  };
  const auto add_up = [&](const char* topic, const auto& is_sent) {
    std::vector<comm::KeyCount> own;
    for_each_partition(is_sent, [&](std::span<const Entry> sent, std::span<const Entry> /*rest*/) {
      for (const Entry& entry : sent) own.push_back({entry.key, entry.field, entry.count});
    });
    own = comm::concatenate(comm_, own);
    std::ranges::sort(own, {}, order_of);
    return sites.add_counts(topic, own);
  };
  const std::vector<comm::KeyCount> candidates =
      add_up("the frequent tokens", [&](const Entry& entry) {
        return entry.count >= ceil_div(min_counts[entry.field], sites.count()) ||
               (is_known && is_known(entry.field, entry.key));
      });
  const auto is_candidate = [&](const Entry& entry) {
    return std::ranges::binary_search(candidates, std::pair(entry.key, entry.field), {}, order_of);
  };
  std::vector<Entry> totals;
  for (const comm::KeyCount& total : add_up("the tokens' counts", is_candidate)) {
    wire::require_well_formed(total.group < min_counts.size());
    totals.push_back({total.key, total.group, saturated(total.count)});
  }
  return totals;
}

TokenCounter::Vocabularies TokenCounter::finish(std::span<const std::size_t> min_counts,
                                                const IsKnown& is_known,
                                                const comm::Sites* sites) && {
  for (Cache& cache : caches_) {
    cache.count_queue();
    std::ranges::copy_if(cache.slots, std::back_inserter(cache.evicted),
                         [](const Entry& slot) { return slot.count > 0; });
  }
  spill();

  std::vector<Entry> frequent;
  RareTokens rare;
  const auto is_frequent = [&](const Entry& entry) {
    return entry.count >= min_counts[entry.field] || (is_known && is_known(entry.field, entry.key));
  };
  const auto sort_out = [&](std::span<const Entry> kept, std::span<const Entry> rest) {
    frequent.insert(frequent.end(), kept.begin(), kept.end());
    for (const Entry& entry : rest)
      rare.add({entry.key, entry.count, static_cast<std::uint16_t>(entry.field)});
  };
  const std::size_t fields = min_counts.size();
  stored_.resize(fields);
  comm_.sum(stored_);
  if (sites == nullptr) {
    for_each_partition(is_frequent, sort_out);
  } else {
    std::vector<Entry> totals = count_over_sites(*sites, min_counts, is_known);
    const auto rest = std::partition(totals.begin(), totals.end(), is_frequent);
    if (comm_.is_root()) sort_out({totals.begin(), rest}, {rest, totals.end()});
    std::vector<comm::KeyCount> own(fields);
    for (std::size_t field = 0; field < fields; ++field) own[field] = {field, 0, stored_[field]};
    for (const comm::KeyCount& sum : sites->add_counts("the number of tokens", own))
      stored_.at(sum.key) = sum.count;
  }

  std::vector<std::uint64_t> kept(fields);
  Vocabularies vocabularies;
  vocabularies.rare_tokens = std::move(rare).finish(comm_);
  vocabularies.keys.resize(fields);
  vocabularies.counts.resize(fields);
  frequent = comm::concatenate(comm_, frequent);
  std::ranges::sort(frequent, {}, &Entry::key);
  for (const Entry& entry : frequent) {
    vocabularies.keys[entry.field].push_back(entry.key);
    vocabularies.counts[entry.field].push_back(entry.count);
    kept[entry.field] += entry.count;
  }
  for (std::size_t field = 0; field < fields; ++field) {
    vocabularies.rare_counts.push_back(saturated(stored_[field] - kept[field]));
  }
  return vocabularies;
}

}  // namespace rondo::ctr
