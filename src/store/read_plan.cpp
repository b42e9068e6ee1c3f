#include "store/read_plan.hpp"

#include <algorithm>
#include <array>
#include <mutex>

#include "core/parallel.hpp"
#include "store/row_store.hpp"

namespace rondo::store {
namespace {

constexpr RowId kNoRow = ~RowId{0};
constexpr std::uint32_t kNoSlot = ~std::uint32_t{0};
constexpr std::uint32_t kOldest = 128;  // All greater ages count as this one.

// These are the bands of eviction priority, from the rows that stay longest to empty slots.
constexpr std::uint8_t kInUse = 1;
// The row's next use is added to this.
constexpr std::uint8_t kNeededLater = 2;
// The row's age is added to this.
constexpr std::uint8_t kNotNeeded = kNeededLater + Window::kMaxGathers;
constexpr std::uint8_t kEmpty = 255;
static_assert(kNotNeeded + kOldest < kEmpty);

using Histogram = std::array<std::size_t, kEmpty + 1>;

}  // namespace

RowCache::RowCache(std::size_t rows, std::size_t slots)
    : slot_of_(rows),
      row_in_(slots, kNoRow),
      last_use_(slots),
      next_use_(slots, kUnknownUse),
      priorities_(slots),
      clock_(kOldest) {}

void RowCache::begin_window(std::span<const NextUse> first_uses) {
  ++clock_;  // No gather is in use any more.
  for (std::size_t slot = 0; slot < slots(); ++slot) {
    if (row_in_[slot] != kNoRow) next_use_[slot] = first_uses[row_in_[slot]];
  }
}

std::uint8_t RowCache::eviction_priority(std::size_t slot) const {
  const std::uint32_t age = clock_ - last_use_[slot];
  const std::uint32_t if_idle = next_use_[slot] == kUnknownUse ? kNotNeeded + std::min(age, kOldest)
                                                               : kNeededLater + next_use_[slot];
  return static_cast<std::uint8_t>(row_in_[slot] == kNoRow ? kEmpty
                                   : age <= kInUse         ? age
                                                           : if_idle);
}

bool RowCache::admit(std::span<const RowId> rows, std::span<const NextUse> next_uses,
                     std::span<std::uint32_t> slots, std::vector<Load>& loads) {
  constexpr std::size_t look_ahead = 16;
  ++clock_;
  const auto occupy = [&](std::size_t i, std::uint32_t slot) {
    slots[i] = slot;
    last_use_[slot] = clock_;
    next_use_[slot] = next_uses[i];
  };
  std::size_t misses = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    __builtin_prefetch(&slot_of_[rows[std::min(i + 2 * look_ahead, rows.size() - 1)]]);
    __builtin_prefetch(&row_in_[slot_of_[rows[std::min(i + look_ahead, rows.size() - 1)]]]);
    if (const std::uint32_t slot = slot_of_[rows[i]]; row_in_[slot] == rows[i]) {
      occupy(i, slot);
    } else {
      slots[i] = kNoSlot;
      ++misses;
    }
  }
  loads.clear();
  if (misses == 0) return true;

  // A histogram of the priorities gives a threshold. All slots above it are evicted, and
  // `at_threshold` of those that equal it.
  Histogram counts{};
  std::mutex mutex;
  parallel_for(priorities_.size(), 65'536, [&](Range range) {
    for (std::size_t slot = range.begin; slot < range.end; ++slot)
      priorities_[slot] = eviction_priority(slot);
    // Neighbouring slots often have the same priority. Separate counters keep them independent.
    std::array<Histogram, 4> partial{};
    for (std::size_t slot = range.begin; slot < range.end; ++slot)
      ++partial[slot % 4][priorities_[slot]];
    const std::scoped_lock lock(mutex);
    for (const Histogram& some : partial)
      std::ranges::transform(counts, some, counts.begin(), std::plus());
  });
  std::size_t threshold = kEmpty;
  std::size_t at_threshold = misses;
  while (at_threshold > counts[threshold]) at_threshold -= counts[threshold--];

  std::uint32_t slot = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (slots[i] != kNoSlot) continue;
    while (priorities_[slot] < threshold + (at_threshold == 0 ? 1 : 0)) ++slot;
    at_threshold -= priorities_[slot] == threshold ? 1 : 0;
    row_in_[slot] = rows[i];
    slot_of_[rows[i]] = slot;
    occupy(i, slot);
    loads.push_back({rows[i], slot++});
  }
  return threshold > kInUse;
}

void ReadPlan::add(std::span<const RowId> ascending_rows, std::uint64_t hash) {
  gathers_.push_back({Range{0, ascending_rows.size()}.moved_by(rows_.size()), hash});
  rows_.append(ascending_rows);
}

std::size_t ReadPlan::largest_gather() const {
  std::size_t largest = 0;
  for (const Gather& gather : gathers_) largest = std::max(largest, gather.rows.size());
  return largest;
}

/// Returns `kPinned` for up to `count` of the rows that the window uses most, since the next window
/// will probably use them too, and `kUnknownUse` for all other rows.
std::vector<NextUse> ReadPlan::choose_pinned(std::size_t table_rows, std::size_t count) const {
  std::vector<std::uint8_t> uses(table_rows);
  std::array<std::size_t, Window::kMaxGathers + 2> at_least{};
  rows_.for_each_chunk([&](std::span<const RowId> rows) {
    for (const RowId row : rows) ++at_least[++uses[row]];
  });
  std::size_t threshold = 2;
  while (at_least[threshold] > count) ++threshold;
  for (std::uint8_t& entry : uses) entry = entry >= threshold ? kPinned : kUnknownUse;
  return uses;
}

void ReadPlan::simulate(RowCache& cache, std::size_t table_rows) {
  const std::size_t spare = cache.slots() - std::min(cache.slots(), 2 * largest_gather());
  std::vector<NextUse> upcoming = choose_pinned(table_rows, spare / 2);

  // Going backwards through the gathers gives each use of a row the number of its next use.
  io::Spool<NextUse> all_next_uses(folder_);
  std::vector<RowId> rows;
  std::vector<NextUse> next_uses;
  for (std::size_t number = gathers_.size(); number > 0; --number) {
    rows_.read(gathers_[number - 1].rows, rows);
    next_uses.resize(rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      next_uses[i] = upcoming[rows[i]];
      upcoming[rows[i]] = next_uses[i] == kPinned ? kPinned : static_cast<NextUse>(number);
    }
    all_next_uses.append(next_uses);
  }

  cache.begin_window(upcoming);
  std::vector<std::uint32_t> slots;
  std::vector<Load> loads;
  for (Gather& gather : gathers_) {
    rows_.read(gather.rows, rows);
    all_next_uses.read({rows_.size() - gather.rows.end, rows_.size() - gather.rows.begin},
                       next_uses);
    slots.resize(rows.size());
    gather.overlaps = cache.admit(rows, next_uses, slots, loads);
    gather.loads = Range{0, loads.size()}.moved_by(loads_.size());
    slots_.append(slots);
    loads_.append(loads);
  }
  rows_ = io::Spool<RowId>(folder_);
  slots_.flush();
  loads_.flush();
}

}  // namespace rondo::store
