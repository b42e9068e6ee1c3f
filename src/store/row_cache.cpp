#include "store/row_cache.hpp"

#include <array>

#include "store/row_store.hpp"

namespace rondo::store {
namespace {

constexpr RowId kNoRow = ~RowId{0};
constexpr std::uint32_t kNoSlot = ~std::uint32_t{0};
constexpr std::uint32_t kOldest = 128;  // Ages beyond it are alike.

// The steps of readiness.
constexpr std::uint8_t kInUse = 1;
constexpr std::uint8_t kAwaited = 2;                                 // Plus the next use.
constexpr std::uint8_t kUnclaimed = kAwaited + Window::kMaxGathers;  // Plus the age.
constexpr std::uint8_t kEmpty = 255;
static_assert(kUnclaimed + kOldest < kEmpty);

}  // namespace

RowCache::RowCache(std::size_t rows, std::size_t slots)
    : slot_of_(rows),
      row_in_(slots, kNoRow),
      last_use_(slots),
      next_use_(slots, kUnknownUse),
      readiness_(slots),
      clock_(kOldest) {}

void RowCache::begin_window(std::span<const NextUse> first_uses) {
  ++clock_;  // No gather is in use any more.
  for (std::size_t slot = 0; slot < slots(); ++slot) {
    if (row_in_[slot] != kNoRow) next_use_[slot] = first_uses[row_in_[slot]];
  }
}

std::uint8_t RowCache::readiness_to_go(std::size_t slot) const {
  const std::uint32_t age = clock_ - last_use_[slot];
  const std::uint32_t if_idle = next_use_[slot] == kUnknownUse ? kUnclaimed + std::min(age, kOldest)
                                                               : kAwaited + next_use_[slot];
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

  // All slots above a threshold go, and some at it.
  for (std::size_t slot = 0; slot < readiness_.size(); ++slot)
    readiness_[slot] = readiness_to_go(slot);
  std::array<std::size_t, kEmpty + 1> counts{};
  for (const std::uint8_t readiness : readiness_) ++counts[readiness];
  std::size_t threshold = kEmpty;
  std::size_t at_threshold = misses;
  while (at_threshold > counts[threshold]) at_threshold -= counts[threshold--];

  std::uint32_t slot = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (slots[i] != kNoSlot) continue;
    while (readiness_[slot] < threshold + (at_threshold == 0 ? 1 : 0)) ++slot;
    at_threshold -= readiness_[slot] == threshold ? 1 : 0;
    row_in_[slot] = rows[i];
    slot_of_[rows[i]] = slot;
    occupy(i, slot);
    loads.push_back({rows[i], slot++});
  }
  return threshold > kInUse;
}

}  // namespace rondo::store
