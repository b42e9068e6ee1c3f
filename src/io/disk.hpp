// Direct I/O for tables that do not fit in memory. It bypasses the page cache, merges neighbouring
// reads, and keeps many requests in flight so that an SSD reaches its full throughput.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "core/buffer.hpp"
#include "io/file.hpp"

namespace rondo::io {

class IoQueue;
struct Transfer;

/// Direct writes are aligned to this, and files end at a multiple of it.
inline constexpr std::size_t kPageBytes = 4096;

/// How requests are issued. `automatic` uses io_uring where the system offers it.
enum class Engine { automatic, uring, threads };

/// A file that is open twice: through the page cache, and for direct I/O.
struct DiskFile {
  File buffered;
  File direct;  ///< This is buffered too if the file system has no direct I/O.
  /// An `ExtentReader` counts offsets from here. It is 0 in a scratch file.
  std::uint64_t start = 0;
  /// For a user's file, this is its modification time in nanoseconds when it was opened. An
  /// `ExtentReader` throws if that changes.
  std::optional<std::int64_t> modified{};

  /// Allocates the file's first `bytes` on the disk, so that a lack of space is reported now.
  void reserve(std::uint64_t bytes) const;
  /// Flushes buffered writes to the disk, and drops them from the page cache.
  void write_back() const;
};

/// A scratch folder, and what its file system can do.
class Disk {
 public:
  /// Statistics for the run's summary. Several threads may add to them at once.
  struct Counts {
    std::atomic<std::uint64_t> reads = 0;
    std::atomic<std::uint64_t> read_bytes = 0;
    std::atomic<std::uint64_t> read_microseconds = 0;
    std::atomic<std::uint64_t> written_bytes = 0;
  };

  /// Probes the folder for direct I/O and its sector size. Throws if `engine` is unavailable.
  Disk(Path folder, Engine engine);

  const Path& folder() const { return folder_; }
  bool is_direct() const { return is_direct_; }
  bool uses_uring() const { return uses_uring_; }
  /// Returns the alignment of direct reads, in bytes.
  std::size_t sector() const { return sector_; }
  Counts& counts() { return counts_; }

  /// Opens `file` a second time, for direct I/O. It must not have been unlinked yet.
  DiskFile open_direct(File file) const;
  /// Opens a user's file for direct reads, which saves copying it. Returns nothing if it is on a
  /// different file system than the folder, where direct reads may need another alignment.
  std::optional<DiskFile> open_in_place(const Path& path) const;
  /// Creates an empty file that is already unlinked.
  DiskFile scratch() const;
  std::unique_ptr<IoQueue> make_queue() const;

 private:
  Path folder_;
  bool is_direct_ = false;
  bool uses_uring_ = false;
  std::size_t sector_ = kPageBytes;
  Counts counts_;
};

/// A range of bytes in a file.
struct Extent {
  std::uint64_t offset = 0;
  std::size_t size = 0;
};

struct ReadPolicy {
  static constexpr std::size_t kMaxDepth = 128;
  /// An SSD reads about this many extra bytes in the time that one more request would take.
  static constexpr std::size_t kCheapGap = 8192;

  std::size_t depth = kMaxDepth;  ///< At most this many requests are in flight.
  bool merges = true;             ///< Whether nearby extents share a request.
  std::size_t gap =
      kCheapGap;  ///< Extents are nearby if at most this many bytes part their sectors.
};

/// Reads many scattered extents of a file, through a ring of aligned staging memory.
class ExtentReader {
 public:
  static constexpr std::size_t kStagingBytes = std::size_t{8} << 20U;

  explicit ExtentReader(Disk& disk);
  ~ExtentReader();

  /// Calls `visit(i, bytes)` for each of `count` extents in order. The extents must ascend and must
  /// not be empty, and `bytes` is valid only during the call. A failed or short read throws before
  /// `visit` sees it. Calls from several threads run one after another.
  void read(const DiskFile& file, std::size_t count,
            const std::function<Extent(std::size_t)>& extent_of,
            const std::function<void(std::size_t, std::span<const std::byte>)>& visit,
            const ReadPolicy& policy);

 private:
  Disk& disk_;
  std::mutex mutex_;
  Buffer<std::byte> staging_;
  std::unique_ptr<IoQueue> queue_;
};

/// Appends to several regions of a file at once. Each region fills a buffer of its own, and swaps
/// it for a spare one while the full one is being written.
class RegionWriter {
 public:
  static constexpr std::size_t kBufferBytes = std::size_t{256} << 10U;
  static constexpr std::size_t kSpareBuffers = 32;

  /// `starts` are the regions' offsets, in multiples of `kPageBytes`. Each region's last page is
  /// padded with zeros.
  RegionWriter(Disk& disk, const DiskFile& file, std::span<const std::uint64_t> starts);
  ~RegionWriter();

  void append(std::size_t region, std::span<const std::byte> bytes);
  /// Writes what is still buffered, waits for all writes, and throws if any has failed.
  void finish();

 private:
  struct Region {
    std::uint64_t offset;  // The block will be written here.
    Transfer* block;
    std::size_t filled = 0;
  };

  void flush(Region& region);

  Disk& disk_;
  const DiskFile& file_;
  Buffer<std::byte> memory_;
  std::vector<Transfer> blocks_;  // Each one's bytes begin at its own buffer in `memory_`.
  std::deque<Transfer*> spares_;  // These may still be in flight. The oldest comes first.
  std::vector<Region> regions_;
  std::unique_ptr<IoQueue> queue_;  // This comes last, so that it is destroyed before the buffers.
};

}  // namespace rondo::io
