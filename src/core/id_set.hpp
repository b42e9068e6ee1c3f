// De-duplicates ids, like `torch.unique` with `return_inverse`, but without sorting. It uses a hash
// table with linear probing, which reuses its memory and takes about one probe for each id.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>

#include "core/buffer.hpp"

namespace rondo {

/// The index of a row in a table. The largest value is reserved to mark empty slots.
using RowId = std::uint32_t;

class IdSet {
 public:
  /// Finds the distinct values of `ids`, in order of first appearance, and sets `positions` so that
  /// distinct()[positions[i]] == ids[i].
  void assign(std::span<const RowId> ids, std::span<std::uint32_t> positions) {
    const std::size_t capacity = std::bit_ceil(2 * ids.size() + 2);
    const int shift = 64 - std::countr_zero(capacity);
    slots_.reset(capacity);
    std::fill(slots_.begin(), slots_.end(), Slot{kEmpty, 0});
    distinct_.reset(ids.size() + 1);
    std::uint32_t count = 0;
    for (std::size_t i = 0; i < ids.size(); ++i) {
      const RowId id = ids[i];
      std::size_t at = (id * std::uint64_t{0x9E37'79B9'7F4A'7C15}) >> shift;
      while (std::min(slots_[at].id ^ id, slots_[at].id ^ kEmpty) != 0) {
        at = (at + 1) & (capacity - 1);
      }
      // This is branch-free, because the processor cannot predict whether an id is new.
      const std::uint32_t is_new = slots_[at].id == kEmpty ? 1 : 0;
      positions[i] = slots_[at].position + is_new * count;
      slots_[at] = {id, positions[i]};
      distinct_[count] = id;
      count += is_new;
    }
    distinct_.shrink(count);
  }

  std::span<const RowId> distinct() const { return distinct_.span(); }

 private:
  struct Slot {
    RowId id;
    std::uint32_t position;
  };
  static constexpr RowId kEmpty = ~RowId{0};

  Buffer<Slot> slots_;
  Buffer<RowId> distinct_;
};

}  // namespace rondo
