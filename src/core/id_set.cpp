#include "core/id_set.hpp"

#include <algorithm>
#include <bit>

namespace rondo {
namespace {

constexpr RowId kEmptySlot = ~RowId{0};

}  // namespace

void IdSet::Table::clear(std::size_t ids) {
  slots_.reset(std::bit_ceil(2 * ids + 2));
  std::fill(slots_.begin(), slots_.end(), Slot{kEmptySlot, 0});
  shift_ = 64 - std::countr_zero(slots_.size());
}

inline std::uint32_t IdSet::Table::enter(RowId id, std::uint32_t position, std::uint32_t& is_new) {
  std::size_t at = (id * std::uint64_t{0x9E37'79B9'7F4A'7C15}) >> shift_;
  while (std::min(slots_[at].id ^ id, slots_[at].id ^ kEmptySlot) != 0)
    at = (at + 1) & (slots_.size() - 1);
  // This is branch-free, because the processor cannot predict whether an id is new.
  is_new = slots_[at].id == kEmptySlot ? 1 : 0;
  slots_[at] = {id, slots_[at].position + is_new * position};
  return slots_[at].position;
}

void IdSet::assign(std::span<const RowId> ids, std::span<std::uint32_t> positions) {
  const std::size_t threads = threads_for_buckets(ids.size());
  tables_.resize(std::max(tables_.size(), threads));
  distinct_.reset(ids.size() + 1);
  if (threads > 1) return assign_on_threads(ids, positions, threads);
  Table table = std::move(tables_[0]);  // The stores below cannot alias a local's members.
  table.clear(ids.size());
  std::uint32_t count = 0;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    std::uint32_t is_new = 0;
    positions[i] = table.enter(ids[i], count, is_new);
    distinct_[count] = ids[i];
    count += is_new;
  }
  distinct_.shrink(count);
  tables_[0] = std::move(table);
}

void IdSet::assign_on_threads(std::span<const RowId> ids, std::span<std::uint32_t> positions,
                              std::size_t threads) {
  buckets_.fill(threads, ids.size(), [&](Range share, const auto& emit) {
    for (auto i = static_cast<std::uint32_t>(share.begin); i < share.end; ++i) {
      const std::uint32_t hash = ids[i] * 0x85EB'CA6BU;  // It is unrelated to the tables' hash.
      emit(std::uint64_t{hash} * threads >> 32U, Slot{ids[i], i});
    }
  });

  // Each owner replaces its ids by the positions of their first appearances, and counts those.
  std::vector<std::uint32_t> firsts(threads * threads);  // [owner × share]
  on_threads(threads, [&](std::size_t owner) {
    tables_[owner].clear(buckets_.count_before(owner + 1) - buckets_.count_before(owner));
    for (std::size_t share = 0; share < threads; ++share) {
      std::uint32_t count = 0;
      for (Slot& item : buckets_.of(owner, share)) {
        std::uint32_t is_new = 0;
        item.id = tables_[owner].enter(item.id, item.position, is_new);
        count += is_new;
      }
      firsts[owner * threads + share] = count;
    }
  });
  std::vector<std::uint32_t> before(threads + 1);  // It counts the first appearances by share.
  for (std::size_t i = 0; i < firsts.size(); ++i) before[i % threads + 1] += firsts[i];
  std::partial_sum(before.begin(), before.end(), before.begin());

  numbers_.reset(ids.size());
  on_threads(threads, [&](std::size_t share) {
    for (const Slot item : buckets_.from(share)) positions[item.position] = item.id;
    const Range range = Range{0, ids.size()}.share(share, threads);
    for (std::size_t i = range.begin, next = before[share]; i < range.end; ++i) {
      if (positions[i] != i) continue;
      numbers_[i] = static_cast<std::uint32_t>(next);
      distinct_[next++] = ids[i];
    }
  });
  on_threads(threads, [&](std::size_t share) {
    for (std::uint32_t& position : Range{0, ids.size()}.share(share, threads).of(positions))
      position = numbers_[position];
  });
  distinct_.shrink(before.back());
}

}  // namespace rondo
