// Scratch files that are read past the page cache, with many requests in flight.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "core/buffer.hpp"
#include "io/file.hpp"

namespace rondo::io {

class IoQueue;

/// Direct writes are aligned to this, and files end at a multiple of it.
inline constexpr std::size_t kPageBytes = 4096;

enum class Engine { automatic, uring, threads };

/// A file of a `Disk`, opened both ways.
struct DiskFile {
  File buffered;
  File direct;  ///< Buffered too, where the file system has no direct I/O.
  /// An `ExtentReader` counts offsets from here. It is 0 in a scratch file.
  std::uint64_t start = 0;
  /// Set for a file of the user's: its time of modification in nanoseconds, when it was opened. An
  /// `ExtentReader` throws if that changes.
  std::optional<std::int64_t> modified{};

  /// Throws now if the disk has no room for so much.
  void reserve(std::uint64_t bytes) const;
  /// After buffered writes: puts them on the disk, and takes them out of the page cache.
  void write_back() const;
};

/// A scratch folder, and what its file system can do.
class Disk {
 public:
  /// Threads may add to these at once.
  struct Counts {
    std::atomic<std::uint64_t> reads = 0;
    std::atomic<std::uint64_t> read_bytes = 0;
    std::atomic<std::uint64_t> read_microseconds = 0;
    std::atomic<std::uint64_t> written_bytes = 0;
  };

  /// Tries the folder and the engine out.
  Disk(Path folder, Engine engine);

  const Path& folder() const { return folder_; }
  bool is_direct() const { return is_direct_; }
  bool uses_uring() const { return uses_uring_; }
  /// What reads are aligned to.
  std::size_t sector() const { return sector_; }
  Counts& counts() { return counts_; }

  /// `file` must still have its name.
  DiskFile adopt(File file) const;
  /// Opens an existing file to be read where it lies. Returns nothing if it is on another file
  /// system than the folder, where direct reads may follow other rules.
  std::optional<DiskFile> open_in_place(const Path& path) const;
  /// A new file without a name.
  DiskFile scratch() const;
  std::unique_ptr<IoQueue> make_queue() const;

 private:
  Path folder_;
  bool is_direct_ = false;
  bool uses_uring_ = false;
  std::size_t sector_ = kPageBytes;
  Counts counts_;
};

struct Extent {
  std::uint64_t offset = 0;
  std::size_t size = 0;
};

struct ReadPolicy {
  static constexpr std::size_t kMaxDepth = 128;
  /// An SSD reads about so much more in the time that another request would take.
  static constexpr std::size_t kCheapGap = 8192;

  std::size_t depth = kMaxDepth;  ///< Requests in flight.
  bool merges = true;             ///< Extents in the same or adjacent sectors,
  std::size_t gap = kCheapGap;    ///< or with no more than this between them.
};

class ExtentReader {
 public:
  static constexpr std::size_t kStagingBytes = std::size_t{8} << 20U;

  explicit ExtentReader(Disk& disk);
  ~ExtentReader();

  /// Calls `visit(i, bytes)` for each of `count` extents in turn, which must ascend and not be
  /// empty. It never sees the bytes of a read that failed or fell short. Threads take turns.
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

/// Appends to several regions of a file at once.
class RegionWriter {
 public:
  static constexpr std::size_t kBufferBytes = std::size_t{256} << 10U;
  static constexpr std::size_t kSpareBuffers = 32;

  /// Each region starts at a page, and its last page is written whole.
  RegionWriter(Disk& disk, const DiskFile& file, std::span<const std::uint64_t> starts);
  ~RegionWriter();

  void append(std::size_t region, std::span<const std::byte> bytes);
  void finish();

 private:
  struct Block;
  struct Region {
    std::uint64_t offset;
    Block* block;
    std::size_t filled = 0;
  };

  void flush(Region& region);

  Disk& disk_;
  const DiskFile& file_;
  Buffer<std::byte> memory_;
  std::vector<Block> blocks_;
  std::vector<Block*> sent_;  // A ring, oldest first from `oldest_`.
  std::size_t oldest_ = 0;
  std::vector<Region> regions_;
  std::unique_ptr<IoQueue> queue_;  // Last, so that it ends before its buffers.
};

}  // namespace rondo::io
