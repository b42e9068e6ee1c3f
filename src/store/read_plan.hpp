// What a window's gathers read, and into which slots. It lies in scratch files, so that a long
// window costs no memory.
#pragma once

#include "io/spool.hpp"
#include "store/row_cache.hpp"

namespace rondo::store {

class ReadPlan {
 public:
  struct Gather {
    Range rows;          ///< Its distinct rows, ascending, within the plan's.
    std::uint64_t hash;  ///< Of their set.
    Range loads{};
    bool overlaps = false;  ///< It can be loaded while the one before is in use.
  };

  explicit ReadPlan(const io::Path& folder)
      : folder_(folder), rows_(folder), slots_(folder), loads_(folder) {}

  void add(std::span<const RowId> ascending_rows, std::uint64_t hash);
  /// After the last `add`. It runs the cache through the window.
  void settle(RowCache& cache, std::size_t table_rows);

  const std::vector<Gather>& gathers() const { return gathers_; }
  std::size_t largest_gather() const;
  /// For each of a gather's rows.
  void read_slots(std::size_t gather, std::vector<std::uint32_t>& slots) const;
  /// Each gather's are by ascending row.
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
