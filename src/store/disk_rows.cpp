#include "store/disk_rows.hpp"

#include <cstring>
#include <future>
#include <map>

#include "core/error.hpp"
#include "core/hash.hpp"
#include "core/log.hpp"
#include "core/parallel.hpp"
#include "core/ranked_set.hpp"
#include "core/run_context.hpp"
#include "core/timer.hpp"
#include "kernels/elementwise.hpp"
#include "store/read_plan.hpp"

namespace rondo::store {
namespace {

/// Packing reads the table in stripes of this size, which stay in the processor's cache while their
/// rows are copied out.
constexpr std::size_t kStripeBytes = std::size_t{512} << 10U;

/// Iterates over one gather's loads, reading them from the plan a chunk at a time.
class LoadCursor {
 public:
  LoadCursor(const io::Spool<Load>& loads, Range range) : loads_(&loads), unread_(range) {}

  /// Calls `visit(row)` for each remaining load whose row is below `end_row`.
  template <class Visit>
  void advance_to(std::size_t end_row, const Visit& visit) {
    constexpr std::size_t chunk_loads = 8192;
    for (;; next_ = 0) {
      for (; next_ < chunk_.size(); ++next_) {
        if (chunk_[next_].row >= end_row) return;
        visit(chunk_[next_].row);
      }
      if (unread_.empty()) return;
      loads_->read({unread_.begin, std::min(unread_.end, unread_.begin + chunk_loads)}, chunk_);
      unread_.begin += chunk_.size();
    }
  }

 private:
  const io::Spool<Load>* loads_;
  Range unread_;
  std::vector<Load> chunk_;
  std::size_t next_ = 0;
};

/// A scratch file with copies of the rows that some gathers will load, each gather's contiguous.
/// One sequential pass over the table writes them all (DiskGNN's batched packing), and the gathers
/// then read sequentially instead of at random.
class Pack {
 public:
  Pack(DiskTier& tier, const RowsShape& shape) : tier_(tier), shape_(shape) {}

  /// Returns the gathers from `first` on whose rows fit in `bytes`.
  Range fitting(const ReadPlan& plan, std::size_t first, std::size_t bytes) const {
    Range gathers{first, first};
    while (gathers.end < plan.gathers().size() && bytes_of(plan, {first, gathers.end + 1}) <= bytes)
      ++gathers.end;
    return gathers;
  }

  /// Returns whether packing the gathers' rows is faster than reading them from the table.
  bool pays_for(const ReadPlan& plan, Range gathers) const {
    // Costs are in bytes of a sequential read. A packed byte costs 1.5 to write, and 1 to read.
    const std::size_t request = 2 * io::ReadPolicy::kCheapGap + shape_.row_bytes();
    std::size_t scattered = 0;
    for (const ReadPlan::Gather& gather : gathers.of(std::span(plan.gathers())))
      scattered += std::min(gather.loads.size() * request, shape_.bytes());
    return shape_.bytes() + 5 * bytes_of(plan, gathers) / 2 < scattered;
  }

  /// Replaces the pack's contents. If that fails, as on a full disk, it frees the pack's space,
  /// lowers the tier's `pack_limit` and returns false. The rows can still be read from the table.
  bool try_fill(const ReadPlan& plan, Range gathers, const io::DiskFile& table) {
    try {
      fill(plan, gathers, table);
      return true;
    } catch (const Error& error) {
      if (error.code() != ExitCode::failed) throw;
      // If the fault was in reading the table, the caller meets it again, and then it ends the run.
      file_.reset();
      if (tier_.pack_limit.exchange(bytes_of(plan, gathers) / 2) == DiskTier::kNoLimit)
        log::warning("fewer rows are packed from now on, which may be slower: {}", error.what());
      return false;
    }
  }

  void clear() { gathers_ = {}; }

  Range gathers() const { return gathers_; }
  std::uint64_t start_of(std::size_t gather) const { return starts_[gather - gathers_.begin]; }
  const io::DiskFile& file() const { return file_.value(); }
  std::size_t disk_bytes() const { return file_ ? file_->buffered.size() : 0; }

 private:
  /// Returns the space that the gathers' rows take. Each gather starts on a new page.
  std::size_t bytes_of(const ReadPlan& plan, Range gathers) const {
    std::size_t bytes = 0;
    for (const ReadPlan::Gather& gather : gathers.of(std::span(plan.gathers())))
      bytes += round_up(gather.loads.size() * shape_.row_bytes(), io::kPageBytes);
    return bytes;
  }

  void fill(const ReadPlan& plan, Range gathers, const io::DiskFile& table) {
    clear();
    starts_.clear();
    std::vector<LoadCursor> cursors;
    for (std::size_t gather = gathers.begin; gather < gathers.end; ++gather) {
      starts_.push_back(bytes_of(plan, {gathers.begin, gather}));
      cursors.emplace_back(plan.loads(), plan.gathers()[gather].loads);
    }
    const std::size_t size = bytes_of(plan, gathers);
    if (!file_) file_ = tier_.disk.scratch();
    if (size > disk_bytes()) {
      // The extra space is reserved and given back, to prove that it is free for other files.
      file_->reserve(tier_.leaves_room ? 2 * size + tier_.kept_bytes : size);
      file_->buffered.truncate(size);
    }

    io::RegionWriter writer(tier_.disk, file(), starts_);
    const std::size_t row_bytes = shape_.row_bytes();
    const std::size_t stripe_rows = ceil_div(kStripeBytes, row_bytes);
    const auto rows_of = [&](std::size_t stripe) {
      return Range{stripe * stripe_rows, std::min(shape_.rows, (stripe + 1) * stripe_rows)};
    };
    tier_.reader.read(
        table, size == 0 ? 0 : ceil_div(shape_.rows, stripe_rows),
        [&](std::size_t stripe) {
          return io::Extent{rows_of(stripe).begin * row_bytes, rows_of(stripe).size() * row_bytes};
        },
        [&](std::size_t stripe, std::span<const std::byte> bytes) {
          const Range rows = rows_of(stripe);
          for (std::size_t i = 0; i < cursors.size(); ++i) {
            cursors[i].advance_to(rows.end, [&](RowId row) {
              writer.append(i, bytes.subspan((row - rows.begin) * row_bytes, row_bytes));
            });
          }
        },
        {});
    writer.finish();
    // Through the page cache, a network file system reports a lack of room only at this point.
    if (!tier_.disk.is_direct()) file().buffered.sync();
    gathers_ = gathers;
  }

  DiskTier& tier_;
  RowsShape shape_;
  std::optional<io::DiskFile> file_;
  Range gathers_;
  std::vector<std::uint64_t> starts_;  // The offset in the file of each of `gathers_`.
};

/// The state of one window, which is on disk.
struct Prepared {
  ReadPlan plan;
  Pack pack;
  std::size_t slots = 0;  ///< The size of the buffer, or 0 until the window is planned.
  bool is_kept = false;   ///< Whether it is in `kept_`.
};

/// The memory that successive windows reuse.
struct Memory {
  RankedSet distinct;
  Buffer<std::byte> table{};  ///< The buffer of rows, [slots × columns].
  /// The contents of `table` as they will be at the window's end, if those are known.
  std::optional<RowCache> cache{};
  std::vector<std::uint32_t> slots{};  ///< The slot of each distinct row of the current gather.
  Buffer<std::uint32_t> index{};       ///< The slot of each of its ids.
  std::vector<Load> loads{};
};

class DiskRows final : public LocalRows {
 public:
  DiskRows(const comm::Communicator& host, DiskTier& tier, io::DiskFile file,
           const RowsShape& shape)
      : host_(host), tier_(tier), file_(std::move(file)), shape_(shape) {}

  void write(std::size_t first, const Tensor& rows) override {
    const Tensor stored = tensor_in(converted_, shape_.precision, rows.rows, shape_.columns);
    kernels::convert(rows, stored);
    file_.buffered.write(first * shape_.row_bytes(), stored.bytes());
  }

  void read(std::size_t first, const Tensor& rows) override {
    const Tensor stored = tensor_in(converted_, shape_.precision, rows.rows, shape_.columns);
    file_.buffered.read(file_.start + first * shape_.row_bytes(), stored.bytes());
    kernels::convert(stored, rows);
  }

  void publish() override {
    converted_ = {};
    file_.write_back();
    host_.barrier();
  }

  bool open_window(const Window& window) override {
    close_window();
    window_ = window;
    if (!memory_) memory_ = std::make_unique<Memory>(Memory{RankedSet(shape_.rows)});
    if (const auto kept = window.key ? kept_.find(*window.key) : kept_.end(); kept != kept_.end()) {
      prepared_ = kept->second;
      memory_->cache.reset();
      return false;
    }
    // The last window's pack file is reused, unless that window is kept.
    Pack pack = prepared_ && !prepared_->is_kept ? std::move(prepared_->pack) : Pack(tier_, shape_);
    pack.clear();
    prepared_ =
        std::make_shared<Prepared>(Prepared{ReadPlan(tier_.disk.folder()), std::move(pack)});
    return true;
  }

  void announce(std::span<const RowId> ids) override {
    // A kept window needs no plan; the call is only made because another rank needs one.
    if (prepared_->is_kept) return;
    if (prepared_->plan.gathers().size() == Window::kMaxGathers)
      throw failure("a window has too many gathers");
    const std::uint64_t hash = find_distinct(ids);
    prepared_->plan.add(memory_->distinct.list(), hash);
  }

  IndexedRows gather(std::span<const RowId> ids) override {
    if (!prepared_ || next_ == prepared_->plan.gathers().size()) {
      open_window({window_.slots, window_.pack_bytes});
      announce(ids);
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
      throw failure("a gather differs from the one that was announced for its window");
    prepared_->plan.slots().read(planned.rows, memory.slots);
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
      loading_ = in_background([this, gather = next_] { load(gather); });
    }
    return {shape_.at(memory.table.data(), prepared_->slots), memory.index.data(), ids.size()};
  }

  void release() override {
    close_window();
    prepared_.reset();
    memory_.reset();
  }

 private:
  /// Waits for a load that is under way. If the window was cut short, the simulated cache is ahead
  /// of the buffer, and is dropped.
  void close_window() {
    if (loading_.valid()) loading_.get();
    if (prepared_ && memory_ && next_ < prepared_->plan.gathers().size()) memory_->cache.reset();
    next_ = 0;
  }

  /// Stores the set of `ids` in `Memory::distinct`, and returns its hash.
  std::uint64_t find_distinct(std::span<const RowId> ids) {
    memory_->distinct.clear();
    memory_->distinct.insert(ids);
    memory_->distinct.number();
    return hash_bytes(std::as_bytes(memory_->distinct.words()));
  }

  std::size_t room_to_pack() const {
    if (tier_.mode != DiskMode::automatic && tier_.mode != DiskMode::packed) return 0;
    const std::size_t room =
        window_.pack_bytes - std::min(window_.pack_bytes, tier_.kept_bytes.load());
    return std::min(room, tier_.pack_limit.load());
  }

  /// Simulates the cache for the announced gathers. A window that will be repeated is packed at
  /// once and kept, if all of it fits.
  void plan_window() {
    auto& [plan, pack, slots, is_kept] = *prepared_;
    std::optional<RowCache>& cache = memory_->cache;
    slots = std::max({std::min(window_.slots, shape_.rows), plan.largest_gather(), std::size_t{1}});
    // A window that will be repeated must start from an empty cache, since its plan cannot depend
    // on the window before it.
    if (window_.key || !cache || cache->slots() < slots) {
      cache.reset();
      cache.emplace(shape_.rows, slots);
    }
    slots = cache->slots();
    plan.simulate(*cache, shape_.rows);

    const Range all{0, plan.gathers().size()};
    if (!window_.key || pack.fitting(plan, 0, room_to_pack()) != all) return;
    const Stopwatch watch;
    is_kept = pack.try_fill(plan, all, file_);
    tier_.stalled_seconds += watch.seconds();
    if (!is_kept) return;
    kept_[*window_.key] = prepared_;
    tier_.kept_bytes += pack.disk_bytes();
  }

  /// Reads a gather's missing rows into the buffer, packing them first if that is chosen.
  void load(std::size_t gather) {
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
          // The slots are scattered over the buffer, so each would otherwise be waited for.
          const std::byte* ahead =
              table + loads[std::min(i + 8, loads.size() - 1)].slot * row_bytes;
          for (std::size_t j = 0; j < row_bytes; j += 64) __builtin_prefetch(ahead + j, 1);
          std::memcpy(table + loads[i].slot * row_bytes, row.data(), row_bytes);
        },
        tier_.read_policy());
  }

  const comm::Communicator& host_;
  DiskTier& tier_;
  io::DiskFile file_;
  RowsShape shape_;
  Buffer<std::byte> converted_;

  Window window_;
  std::shared_ptr<Prepared> prepared_;
  // The windows that repeat, by their keys.
  std::map<std::size_t, std::shared_ptr<Prepared>> kept_;
  std::size_t next_ = 0;  // The number of the next gather in the window.
  std::unique_ptr<Memory> memory_;
  // The load of the next gather. It is declared last, so that it is waited for before the members
  // that it uses are destroyed.
  std::future<void> loading_;
};

}  // namespace

io::ReadPolicy DiskTier::read_policy() const {
  if (mode == DiskMode::synchronous) return {.depth = 1, .merges = false};
  return mode == DiskMode::scattered ? io::ReadPolicy{.gap = 0} : io::ReadPolicy{};
}

std::size_t disk_slot_bytes(const RowsShape& shape) {
  return shape.row_bytes() + RowCache::kBytesPerSlot;
}

std::unique_ptr<LocalRows> make_disk_rows(const comm::Communicator& host, DiskTier& tier,
                                          io::DiskFile file, const RowsShape& shape) {
  return std::make_unique<DiskRows>(host, tier, std::move(file), shape);
}

}  // namespace rondo::store
