#include "store/disk_rows.hpp"

#include <cstring>

#include "core/error.hpp"
#include "core/hash.hpp"
#include "core/parallel.hpp"
#include "core/timer.hpp"
#include "kernels/elementwise.hpp"
#include "store/pack.hpp"

namespace rondo::store {

io::ReadPolicy DiskTier::read_policy() const {
  if (mode == DiskMode::synchronous) return {.depth = 1, .merges = false};
  return mode == DiskMode::scattered ? io::ReadPolicy{.gap = 0} : io::ReadPolicy{};
}

/// What a window has on disk.
struct DiskRows::Prepared {
  ReadPlan plan;
  Pack pack;
  std::size_t slots = 0;  ///< 0 until the plan is settled.
  bool is_kept = false;
};

/// What windows have in memory.
struct DiskRows::Memory {
  RankedSet distinct;
  Buffer<std::byte> table{};
  std::optional<RowCache>
      cache{};  ///< As it will be at the window's end. None if that is not known.
  std::vector<std::uint32_t> slots{};
  Buffer<std::uint32_t> index{};
  std::vector<Load> loads{};
};

DiskRows::DiskRows(const comm::Communicator& host, DiskTier& tier, io::DiskFile file,
                   const RowsShape& shape)
    : host_(host), tier_(tier), file_(std::move(file)), shape_(shape) {}

DiskRows::~DiskRows() = default;

std::size_t DiskRows::slot_bytes(const RowsShape& shape) {
  return shape.row_bytes() + RowCache::kBytesASlot;
}

void DiskRows::write(std::size_t first, const Tensor& rows) {
  const Tensor stored = tensor_in(converted_, shape_.precision, rows.rows, shape_.columns);
  kernels::convert(rows, stored);
  file_.buffered.write(first * shape_.row_bytes(), stored.bytes());
}

void DiskRows::read(std::size_t first, const Tensor& rows) {
  const Tensor stored = tensor_in(converted_, shape_.precision, rows.rows, shape_.columns);
  file_.buffered.read(file_.start + first * shape_.row_bytes(), stored.bytes());
  kernels::convert(stored, rows);
}

void DiskRows::publish() {
  converted_ = {};
  file_.write_back();
  host_.barrier();
}

void DiskRows::close_window() {
  if (loading_.valid()) loading_.get();
  if (prepared_ && memory_ && next_ < prepared_->plan.gathers().size()) memory_->cache.reset();
  next_ = 0;
}

void DiskRows::release() {
  close_window();
  prepared_.reset();
  memory_.reset();
}

bool DiskRows::open_window(const Window& window) {
  close_window();
  window_ = window;
  if (!memory_) memory_ = std::make_unique<Memory>(Memory{RankedSet(shape_.rows)});
  if (const auto kept = window.key ? kept_.find(*window.key) : kept_.end(); kept != kept_.end()) {
    prepared_ = kept->second;
    memory_->cache.reset();
    return false;
  }
  // The last window's file serves again.
  Pack pack = prepared_ && !prepared_->is_kept ? std::move(prepared_->pack) : Pack(tier_, shape_);
  pack.clear();
  prepared_ = std::make_shared<Prepared>(Prepared{ReadPlan(tier_.disk.folder()), std::move(pack)});
  return true;
}

std::uint64_t DiskRows::find_distinct(std::span<const RowId> ids) {
  memory_->distinct.clear();
  memory_->distinct.insert(ids);
  memory_->distinct.number();
  return hash_bytes(std::as_bytes(memory_->distinct.words()));
}

void DiskRows::foresee(std::span<const RowId> ids) {
  if (prepared_->is_kept) return;  // It is for another rank's sake.
  if (prepared_->plan.gathers().size() == Window::kMaxGathers)
    throw failure("a window has too many gathers");
  const std::uint64_t hash = find_distinct(ids);
  prepared_->plan.add(memory_->distinct.list(), hash);
}

std::size_t DiskRows::room_to_pack() const {
  if (tier_.mode != DiskMode::automatic && tier_.mode != DiskMode::packed) return 0;
  const std::size_t room =
      window_.pack_bytes - std::min(window_.pack_bytes, tier_.kept_bytes.load());
  return std::min(room, tier_.pack_limit.load());
}

void DiskRows::plan_window() {
  auto& [plan, pack, slots, is_kept] = *prepared_;
  std::optional<RowCache>& cache = memory_->cache;
  slots = std::max({std::min(window_.slots, shape_.rows), plan.largest_gather(), std::size_t{1}});
  // A window that is to be repeated cannot count on what came before it.
  if (window_.key || !cache || cache->slots() < slots) {
    cache.reset();
    cache.emplace(shape_.rows, slots);
  }
  slots = cache->slots();
  plan.settle(*cache, shape_.rows);

  const Range all{0, plan.gathers().size()};
  if (!window_.key || pack.fitting(plan, 0, room_to_pack()) != all) return;
  const Stopwatch watch;
  is_kept = pack.try_fill(plan, all, file_);
  tier_.stalled_seconds += watch.seconds();
  if (!is_kept) return;
  kept_[*window_.key] = prepared_;
  tier_.kept_bytes += pack.disk_bytes();
}

void DiskRows::load(std::size_t gather) {
  auto& [plan, pack, slots, is_kept] = *prepared_;
  // Each pack that fails lowers the room for the next try.
  while (!pack.gathers().contains(gather) && room_to_pack() > 0) {
    const Range gathers = pack.fitting(plan, gather, room_to_pack());
    const bool packs =
        !gathers.empty() && (tier_.mode == DiskMode::packed || pack.pays_for(plan, gathers));
    if (!packs || pack.try_fill(plan, gathers, file_)) break;
  }

  std::vector<Load>& loads = memory_->loads;
  plan.loads().read(plan.gathers()[gather].loads, loads);
  const std::size_t row_bytes = shape_.row_bytes();
  const bool is_packed = pack.gathers().contains(gather);
  const std::uint64_t start = is_packed ? pack.start_of(gather) : 0;
  std::byte* const table = memory_->table.data();
  tier_.reader.read(
      is_packed ? pack.file() : file_, loads.size(),
      [&](std::size_t i) {
        return io::Extent{start + (is_packed ? i : loads[i].row) * row_bytes, row_bytes};
      },
      [&](std::size_t i, std::span<const std::byte> row) {
        std::memcpy(table + loads[i].slot * row_bytes, row.data(), row_bytes);
      },
      tier_.read_policy());
}

IndexedRows DiskRows::gather(std::span<const RowId> ids) {
  if (!prepared_ || next_ == prepared_->plan.gathers().size()) {
    open_window({window_.slots, window_.pack_bytes});
    foresee(ids);
  }
  if (prepared_->slots == 0) plan_window();
  Memory& memory = *memory_;
  if (memory.table.size() != prepared_->slots * shape_.row_bytes()) {
    memory.table = {};
    memory.table.reset(prepared_->slots * shape_.row_bytes());
  }

  const std::vector<ReadPlan::Gather>& gathers = prepared_->plan.gathers();
  const ReadPlan::Gather& planned = gathers[next_];
  if (find_distinct(ids) != planned.hash)
    throw failure("a gather is not the one that was foreseen");
  prepared_->plan.read_slots(next_, memory.slots);
  memory.index.reset(ids.size());
  parallel_for(ids.size(), 8192, [&](Range range) {
    for (std::size_t i = range.begin; i < range.end; ++i)
      memory.index[i] = memory.slots[memory.distinct.place_of(ids[i])];
  });

  const Stopwatch watch;
  loading_.valid() ? loading_.get() : load(next_);
  tier_.stalled_seconds += watch.seconds();
  tier_.misses += planned.loads.size();
  tier_.hits += planned.rows.size() - planned.loads.size();
  if (++next_ < gathers.size() && gathers[next_].overlaps) {
    loading_ = std::async(std::launch::async, &DiskRows::load, this, next_);
  }
  return {shape_.at(memory.table.data(), prepared_->slots), memory.index.data(), ids.size()};
}

}  // namespace rondo::store
