// A table in a scratch file, once a host, behind a buffer of rows in each rank. A window's gathers
// are planned together: which rows stay in the buffer, and whether the others are packed first.
// Then a thread loads each gather's rows while the caller computes with those of the one before.
#pragma once

#include <atomic>
#include <future>
#include <limits>
#include <map>

#include "comm/communicator.hpp"
#include "core/ranked_set.hpp"
#include "io/disk.hpp"
#include "store/row_store.hpp"

namespace rondo::store {

enum class DiskMode {
  automatic,  ///< Packs where that pays, and otherwise reads across small gaps.
  packed,
  scattered,   ///< Reads only the sectors that it needs.
  synchronous  ///< For comparison: one read a missing row, one at a time.
};

/// What a rank's tables on disk have in common.
struct DiskTier {
  DiskTier(const io::Path& folder, io::Engine engine, DiskMode wanted)
      : disk(folder, engine), reader(disk), mode(wanted) {}

  io::ReadPolicy read_policy() const;

  io::Disk disk;
  io::ExtentReader reader;
  DiskMode mode;
  /// Whether packs must leave as much room free as they take. The free space that the file system
  /// reports does not show a quota, so a pack tries that room out.
  bool leaves_room = true;
  /// The size of the largest pack that is still worth trying. It falls whenever one fails.
  std::atomic<std::size_t> pack_limit = std::numeric_limits<std::size_t>::max();
  std::atomic<std::size_t> kept_bytes = 0;  ///< In the packs of windows that repeat.

  // Of the gathers' distinct rows.
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;
  double stalled_seconds = 0;  ///< That gathers have waited for their rows.
};

class DiskRows final : public LocalRows {
 public:
  /// `file` has room for the table, and the ranks of the `host` share it.
  DiskRows(const comm::Communicator& host, DiskTier& tier, io::DiskFile file,
           const RowsShape& shape);
  ~DiskRows() override;

  // The memory that a window takes: the first for any table, and the second for each slot.
  static std::size_t index_bytes(const RowsShape& shape) { return 21 * shape.rows / 4; }
  static std::size_t slot_bytes(const RowsShape& shape);

  bool is_on_disk() const override { return true; }
  void write(std::size_t first, const Tensor& rows) override;
  void read(std::size_t first, const Tensor& rows) override;
  void publish() override;

  /// A gather that has more rows than the window has slots gets them all the same.
  bool open_window(const Window& window) override;
  void foresee(std::span<const RowId> ids) override;
  /// One that was not foreseen is a window of its own.
  IndexedRows gather(std::span<const RowId> ids) override;
  void release() override;

 private:
  struct Prepared;
  struct Memory;

  void close_window();
  void plan_window();
  /// Makes `distinct` the set of these, and returns its hash.
  std::uint64_t find_distinct(std::span<const RowId> ids);
  void load(std::size_t gather);
  std::size_t room_to_pack() const;

  const comm::Communicator& host_;
  DiskTier& tier_;
  io::DiskFile file_;
  RowsShape shape_;
  Buffer<std::byte> converted_;

  Window window_;
  std::shared_ptr<Prepared> prepared_;
  std::map<std::size_t, std::shared_ptr<Prepared>> kept_;  // By key.
  std::size_t next_ = 0;
  std::unique_ptr<Memory> memory_;
  std::future<void> loading_;  // Of the next gather. Last, so that it is waited for first.
};

}  // namespace rondo::store
