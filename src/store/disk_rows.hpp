// A table in a scratch file that a host's ranks share, with a buffer of rows in each rank's memory.
// The gathers of a window are planned together: which rows stay in the buffer, and whether the
// others are first packed into a file that can be read sequentially. A thread then loads each
// gather's rows while the caller computes with those of the previous one. See docs/disk.md.
#pragma once

#include <atomic>
#include <memory>

#include "comm/communicator.hpp"
#include "io/disk.hpp"
#include "store/row_store.hpp"

namespace rondo::store {

/// How the rows that are missing from the buffer are read.
enum class DiskMode {
  automatic,   ///< Packs where that is faster, and otherwise merges reads across small gaps.
  packed,      ///< Packs whenever there is disk space.
  scattered,   ///< Never packs, and reads only the sectors that it needs.
  synchronous  ///< Reads one row at a time, as a baseline for comparison.
};

/// The disk, the settings and the counters that all of a rank's tables on disk share.
struct DiskTier {
  static constexpr std::size_t kNoLimit = ~std::size_t{0};

  DiskTier(const io::Path& folder, io::Engine engine, DiskMode wanted)
      : disk(folder, engine), reader(disk), mode(wanted) {}

  io::ReadPolicy read_policy() const;

  io::Disk disk;
  io::ExtentReader reader;
  DiskMode mode;
  /// Whether a pack must leave as much space free as it takes. The free space that the file system
  /// reports ignores quotas, so a pack tests for that space by reserving it.
  bool leaves_room = true;
  /// The size of the largest pack that is still worth trying. It falls whenever one fails.
  std::atomic<std::size_t> pack_limit = kNoLimit;
  /// The bytes in the packs that are kept for windows that repeat.
  std::atomic<std::size_t> kept_bytes = 0;

  /// The distinct rows of all gathers that were in the buffer, and those that were not.
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;
  double stalled_seconds = 0;  ///< The time that gathers have waited for their rows.
};

/// Returns a table in `file`, which must have space for it. All ranks of `host` pass the same file.
/// A gather that was not announced is treated as a window of its own, and the buffer grows beyond
/// `Window::slots` if a single gather needs more.
std::unique_ptr<LocalRows> make_disk_rows(const comm::Communicator& host, DiskTier& tier,
                                          io::DiskFile file, const RowsShape& shape);

/// Returns the memory that a window takes for its lookup tables, whatever the size of its buffer.
inline std::size_t disk_index_bytes(const RowsShape& shape) { return 21 * shape.rows / 4; }
/// Returns the memory that a window takes for each slot of its buffer.
std::size_t disk_slot_bytes(const RowsShape& shape);

}  // namespace rondo::store
