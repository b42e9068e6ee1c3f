#include "store/read_plan.hpp"

#include <array>

#include "store/row_store.hpp"

namespace rondo::store {

void ReadPlan::add(std::span<const RowId> ascending_rows, std::uint64_t hash) {
  gathers_.push_back({Range{0, ascending_rows.size()}.moved_by(rows_.size()), hash});
  rows_.append(ascending_rows);
}

std::size_t ReadPlan::largest_gather() const {
  std::size_t largest = 0;
  for (const Gather& gather : gathers_) largest = std::max(largest, gather.rows.size());
  return largest;
}

/// Pins up to `count` of the rows that the window uses most, since the next one will likely do so
/// too.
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

void ReadPlan::settle(RowCache& cache, std::size_t table_rows) {
  const std::size_t spare = cache.slots() - std::min(cache.slots(), 2 * largest_gather());
  std::vector<NextUse> upcoming = choose_pinned(table_rows, spare / 2);

  // Backwards, each use of a row learns of the next.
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

void ReadPlan::read_slots(std::size_t gather, std::vector<std::uint32_t>& slots) const {
  slots_.read(gathers_[gather].rows, slots);
}

}  // namespace rondo::store
