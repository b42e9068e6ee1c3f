// Copies of the rows that some gathers will load, each gather's in one piece. One sweep of the
// table writes them all (DiskGNN's batched packing), and turns random reads into sequential ones.
#pragma once

#include "store/disk_rows.hpp"
#include "store/read_plan.hpp"

namespace rondo::store {

class Pack {
 public:
  Pack(DiskTier& tier, const RowsShape& shape) : tier_(tier), shape_(shape) {}

  /// Those from `first` on that fit in so many bytes.
  Range fitting(const ReadPlan& plan, std::size_t first, std::size_t bytes) const;
  /// Whether to pack them takes less time than to read their rows where they lie.
  bool pays_for(const ReadPlan& plan, Range gathers) const;
  /// Replaces what the pack held. If that fails, as on a full disk, it frees the pack's room,
  /// lowers the tier's `pack_limit` and returns false. The rows can still be read from the table.
  bool try_fill(const ReadPlan& plan, Range gathers, const io::DiskFile& table);
  void clear() { gathers_ = {}; }

  Range gathers() const { return gathers_; }
  std::uint64_t start_of(std::size_t gather) const { return starts_[gather - gathers_.begin]; }
  const io::DiskFile& file() const { return file_.value(); }
  std::size_t disk_bytes() const { return file_ ? file_->buffered.size() : 0; }

 private:
  void reserve(std::uint64_t bytes);
  void fill(const ReadPlan& plan, Range gathers, const io::DiskFile& table);

  std::size_t bytes_of(const ReadPlan::Gather& gather) const {
    return round_up(gather.loads.size() * shape_.row_bytes(), io::kPageBytes);
  }

  DiskTier& tier_;
  RowsShape shape_;
  std::optional<io::DiskFile> file_;
  Range gathers_;
  std::vector<std::uint64_t> starts_;
};

}  // namespace rondo::store
