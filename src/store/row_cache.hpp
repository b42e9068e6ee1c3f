// Decides which rows lie in which of a fixed number of slots. It holds no data, and runs ahead of
// the reads. A row stays while a gather in flight uses it. Of the others, those go first whose next
// use is not known, the least recently used ahead; then those whose next use is furthest away,
// which is Belady's rule; and pinned rows last.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/id_set.hpp"

namespace rondo::store {

/// The number of the gather that needs a row next, from 1 within the window, or one of these.
using NextUse = std::uint8_t;
inline constexpr NextUse kPinned = 0;
inline constexpr NextUse kUnknownUse = 255;

struct Load {
  RowId row;
  std::uint32_t slot;
};

class RowCache {
 public:
  static constexpr std::size_t kBytesASlot = 10;

  RowCache(std::size_t rows, std::size_t slots);

  std::size_t slots() const { return row_in_.size(); }

  /// `first_uses` is by row.
  void begin_window(std::span<const NextUse> first_uses);

  /// Finds a slot for each of the next gather's distinct `rows`, which must fit, and lists those
  /// that are not there yet. Returns whether they can be loaded while the gather before is still in
  /// use.
  bool admit(std::span<const RowId> rows, std::span<const NextUse> next_uses,
             std::span<std::uint32_t> slots, std::vector<Load>& loads);

 private:
  /// Higher is sooner. 0 is never.
  std::uint8_t readiness_to_go(std::size_t slot) const;

  std::vector<std::uint32_t> slot_of_;  // By row. It counts only if the slot agrees.
  // By slot.
  std::vector<RowId> row_in_;
  std::vector<std::uint32_t> last_use_;  // On `clock_`.
  std::vector<NextUse> next_use_;
  std::vector<std::uint8_t> readiness_;
  std::uint32_t clock_;
};

}  // namespace rondo::store
