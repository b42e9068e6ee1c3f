// Plans the disk reads for a window of gathers. Since all the gathers are known in advance, a
// simulated cache can work out which rows each must load, and into which slots of the buffer. The
// plan is kept in scratch files, so that a long window costs no memory.
#pragma once

#include "core/id_set.hpp"
#include "io/spool.hpp"

namespace rondo::store {

/// The number of the gather that next needs a row, counted from 1 within the window, or one of the
/// two values below.
using NextUse = std::uint8_t;
inline constexpr NextUse kPinned = 0;  ///< The row is used so often that it is evicted last.
inline constexpr NextUse kUnknownUse = 255;

/// A row to read from disk, and the slot of the buffer that it goes to.
struct Load {
  RowId row;
  std::uint32_t slot;
};

/// Decides which rows occupy a fixed number of slots. It holds no row data, so it can run ahead of
/// the reads. A row stays while a gather uses it. Rows with no known next use are evicted first,
/// the least recently used leading; then the rows whose next use is furthest away (Belady's rule);
/// and pinned rows last.
class RowCache {
 public:
  static constexpr std::size_t kBytesPerSlot = 10;

  RowCache(std::size_t rows, std::size_t slots);

  std::size_t slots() const { return row_in_.size(); }

  /// Starts a window. `first_uses` has the first use in it of every row of the table.
  void begin_window(std::span<const NextUse> first_uses);

  /// Sets `slots` for the distinct `rows` of the next gather, which must fit, and lists in `loads`
  /// those that are not cached. Returns whether they can be loaded while the previous gather is
  /// still in use, which is so unless one of its rows was evicted.
  bool admit(std::span<const RowId> rows, std::span<const NextUse> next_uses,
             std::span<std::uint32_t> slots, std::vector<Load>& loads);

 private:
  /// Returns how soon a slot is evicted: higher is sooner, and 0 is never.
  std::uint8_t eviction_priority(std::size_t slot) const;

  std::vector<std::uint32_t> slot_of_;  // Each row's slot, valid only if `row_in_` agrees.
  // These four have one entry for each slot.
  std::vector<RowId> row_in_;
  std::vector<std::uint32_t> last_use_;  // The value of `clock_` at the slot's last use.
  std::vector<NextUse> next_use_;
  std::vector<std::uint8_t> priorities_;
  std::uint32_t clock_;  // It counts gathers and windows.
};

class ReadPlan {
 public:
  struct Gather {
    Range rows;             ///< Where its distinct rows are in the plan's list of rows.
    std::uint64_t hash;     ///< The hash of the set of those rows.
    Range loads{};          ///< Where its loads are in `loads()`.
    bool overlaps = false;  ///< Whether it can be loaded while the previous one is in use.
  };

  explicit ReadPlan(const io::Path& folder)
      : folder_(folder), rows_(folder), slots_(folder), loads_(folder) {}

  /// Appends a gather, given its distinct rows.
  void add(std::span<const RowId> ascending_rows, std::uint64_t hash);
  /// Runs `cache` through all the gathers to find their slots and loads. Call it after the last
  /// `add`.
  void simulate(RowCache& cache, std::size_t table_rows);

  const std::vector<Gather>& gathers() const { return gathers_; }
  std::size_t largest_gather() const;
  /// The slot of each distinct row of each gather, in the ranges `Gather::rows`.
  const io::Spool<std::uint32_t>& slots() const { return slots_; }
  /// The loads of all gathers. Within a gather, they ascend by row.
  const io::Spool<Load>& loads() const { return loads_; }

 private:
  std::vector<NextUse> choose_pinned(std::size_t table_rows, std::size_t count) const;

  io::Path folder_;
  std::vector<Gather> gathers_;
  io::Spool<RowId> rows_;
  io::Spool<std::uint32_t> slots_;
  io::Spool<Load> loads_;
};

}  // namespace rondo::store
