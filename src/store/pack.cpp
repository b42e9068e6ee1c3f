#include "store/pack.hpp"

#include "core/error.hpp"
#include "core/log.hpp"

namespace rondo::store {
namespace {

/// The sweep takes so much of the table at a time, which stays in the processor's cache while it is
/// dealt out.
constexpr std::size_t kStripeBytes = std::size_t{512} << 10U;

/// Goes through one gather's loads with a small buffer.
class LoadCursor {
 public:
  LoadCursor(const io::Spool<Load>& loads, Range range) : loads_(&loads), unread_(range) {}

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

}  // namespace

Range Pack::fitting(const ReadPlan& plan, std::size_t first, std::size_t bytes) const {
  Range gathers{first, first};
  for (; gathers.end < plan.gathers().size(); ++gathers.end) {
    if (bytes_of(plan.gathers()[gathers.end]) > bytes) break;
    bytes -= bytes_of(plan.gathers()[gathers.end]);
  }
  return gathers;
}

bool Pack::pays_for(const ReadPlan& plan, Range gathers) const {
  // Costs in bytes of a sequential read. To write takes half as long again.
  const std::size_t request = 2 * io::ReadPolicy::kCheapGap + shape_.row_bytes();
  std::size_t scattered = 0;
  std::size_t packed = shape_.bytes();
  for (const ReadPlan::Gather& gather : gathers.of(std::span(plan.gathers()))) {
    scattered += std::min(gather.loads.size() * request, shape_.bytes());
    packed += 5 * bytes_of(gather) / 2;
  }
  return packed < scattered;
}

bool Pack::try_fill(const ReadPlan& plan, Range gathers, const io::DiskFile& table) {
  try {
    fill(plan, gathers, table);
    return true;
  } catch (const Error& error) {
    if (error.code() != ExitCode::failed) throw;
    // If the fault was in reading the table, the caller meets it again, and then it ends the run.
    file_.reset();
    std::size_t bytes = 0;
    for (const ReadPlan::Gather& gather : gathers.of(std::span(plan.gathers())))
      bytes += bytes_of(gather);
    if (tier_.pack_limit.exchange(bytes / 2) == std::numeric_limits<std::size_t>::max())
      log::warning("fewer rows are packed from now on, which may be slower: {}", error.what());
    return false;
  }
}

void Pack::reserve(std::uint64_t bytes) {
  if (!file_) file_ = tier_.disk.scratch();
  if (bytes <= disk_bytes()) return;
  // The room that is tried and given back stays free for samples, layers and checkpoints.
  file_->reserve(tier_.leaves_room ? 2 * bytes + tier_.kept_bytes : bytes);
  file_->buffered.truncate(bytes);
}

void Pack::fill(const ReadPlan& plan, Range gathers, const io::DiskFile& table) {
  clear();
  starts_.clear();
  std::vector<LoadCursor> cursors;
  std::uint64_t size = 0;
  for (const ReadPlan::Gather& gather : gathers.of(std::span(plan.gathers()))) {
    starts_.push_back(std::exchange(size, size + bytes_of(gather)));
    cursors.emplace_back(plan.loads(), gather.loads);
  }
  reserve(size);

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

}  // namespace rondo::store
