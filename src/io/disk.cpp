#include "io/disk.hpp"

#include <array>
#include <cerrno>
#include <cstring>
#include <deque>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/error.hpp"
#include "core/timer.hpp"
#include "io/io_queue.hpp"

namespace rondo::io {
namespace {

/// Extents are merged up to this size.
constexpr std::size_t kRequestBytes = std::size_t{512} << 10U;

std::int64_t modification_time(const File& file) {
  const timespec time = file.status().st_mtim;
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

void make_direct(const File& file) {
  if (fcntl(file.descriptor(), F_SETFL, O_DIRECT) == 0) return;
  throw failure("{}: cannot turn on direct I/O: {}", file.path().string(), describe_errno(errno));
}

/// One call of `ExtentReader::read`. Requests end in any order, and are handed on in theirs.
class Reading {
 public:
  Reading(const DiskFile& file, Disk& disk, IoQueue& queue, Buffer<std::byte>& staging,
          std::size_t count, const std::function<Extent(std::size_t)>& extent_of,
          const ReadPolicy& policy)
      : file_(file),
        disk_(disk),
        queue_(queue),
        staging_(staging),
        count_(count),
        extent_of_(extent_of),
        policy_(policy) {}

  void run(const std::function<void(std::size_t, std::span<const std::byte>)>& visit) {
    for (next_ = merge_from(0); !next_.extents.empty() || !requests_.empty();) {
      while (!next_.extents.empty() && queue_.pending() < policy_.depth && start_next()) {
        next_ = merge_from(next_.extents.end);
      }
      queue_.progress(requests_.front().transfer.is_pending);
      // Only so much at a time, or the device would run dry meanwhile.
      for (std::size_t bytes = 0;
           bytes < kRequestBytes && !requests_.empty() && !requests_.front().transfer.is_pending;
           requests_.pop_front()) {
        const auto& [extents, position, transfer] = requests_.front();
        transfer.confirm();
        for (std::size_t i = extents.begin; i < extents.end; ++i) {
          const Extent extent = extent_in_file(i);
          visit(i, transfer.bytes.subspan(extent.offset - transfer.offset, extent.size));
        }
        bytes += transfer.bytes.size();
      }
    }
  }

 private:
  struct Merged {
    Range extents;
    Range bytes;
  };
  struct Request {
    Range extents;
    std::uint64_t position;  // In the staging ring, counted on through its turns.
    Transfer transfer;
  };

  Extent extent_in_file(std::size_t i) const {
    const Extent extent = extent_of_(i);
    return {file_.start + extent.offset, extent.size};
  }

  Range sectors_of(Extent extent) const {
    const std::size_t mask = disk_.sector() - 1;
    return {extent.offset & ~mask, (extent.offset + extent.size + mask) & ~mask};
  }

  Merged merge_from(std::size_t first) const {
    if (first == count_) return {};
    Merged merged{{first, first + 1}, sectors_of(extent_in_file(first))};
    for (; policy_.merges && merged.extents.end < count_; ++merged.extents.end) {
      const Range bytes = sectors_of(extent_in_file(merged.extents.end));
      if (bytes.begin > merged.bytes.end + policy_.gap ||
          bytes.end - merged.bytes.begin > kRequestBytes)
        break;
      merged.bytes.end = std::max(merged.bytes.end, bytes.end);
    }
    return merged;
  }

  /// False if the staging ring has no room for it yet.
  bool start_next() {
    const std::size_t size = next_.bytes.size();
    std::uint64_t position = 0;
    if (requests_.empty()) {
      staging_.reset(std::max(size, ExtentReader::kStagingBytes));
    } else {
      const std::size_t ring = staging_.size();
      position = requests_.back().position + requests_.back().transfer.bytes.size();
      if (position % ring + size > ring) position = round_up(position, ring);
      if (position + size > requests_.front().position + ring) return false;
    }
    const std::span<std::byte> bytes = staging_.span().subspan(position % staging_.size(), size);
    requests_.push_back({next_.extents, position, {&file_, false, next_.bytes.begin, bytes}});
    queue_.add(requests_.back().transfer);
    ++disk_.counts().reads;
    disk_.counts().read_bytes += size;
    return true;
  }

  const DiskFile& file_;
  Disk& disk_;
  IoQueue& queue_;
  Buffer<std::byte>& staging_;
  std::size_t count_;
  const std::function<Extent(std::size_t)>& extent_of_;
  ReadPolicy policy_;
  Merged next_;
  std::deque<Request> requests_;
};

}  // namespace

void DiskFile::reserve(std::uint64_t bytes) const {
  bytes = round_up(bytes, kPageBytes);
  while (buffered.size() < bytes &&
         fallocate(buffered.descriptor(), 0, 0, static_cast<off_t>(bytes)) != 0) {
    if (errno == EOPNOTSUPP) return buffered.truncate(bytes);
    if (errno == EINTR) continue;
    throw failure("{}: cannot make a scratch file of {} MiB (see --scratch-dir): {}",
                  buffered.path().parent_path().string(), ceil_div(bytes, 1U << 20U),
                  describe_errno(errno));
  }
}

void DiskFile::write_back() const {
  buffered.sync();
  posix_fadvise(buffered.descriptor(), 0, 0, POSIX_FADV_DONTNEED);
}

Disk::Disk(Path folder, Engine engine)
    : folder_(std::move(folder)), uses_uring_(engine != Engine::threads && make_uring_queue()) {
  if (engine == Engine::uring && !uses_uring_)
    throw bad_input("--io-engine uring: this system does not offer io_uring");
  constexpr std::size_t small_sector = 512;
  alignas(kPageBytes) std::array<std::byte, kPageBytes> page{};
  const File probe = File::scratch(folder_);
  probe.write(0, page);
  const auto can_read = [&](std::size_t size) {
    return pread(probe.descriptor(), page.data(), size, static_cast<off_t>(kPageBytes - size)) ==
           static_cast<ssize_t>(size);
  };
  is_direct_ = fcntl(probe.descriptor(), F_SETFL, O_DIRECT) == 0 && can_read(kPageBytes);
  if (!is_direct_ || can_read(small_sector)) sector_ = small_sector;
}

DiskFile Disk::adopt(File file) const {
  File second = File::open_to_update(file.path());
  if (is_direct_) make_direct(second);
  return {std::move(file), std::move(second)};
}

std::optional<DiskFile> Disk::open_in_place(const Path& path) const {
  DiskFile file{File::open(path), File::open(path)};
  struct stat folder {};
  if (stat(folder_.c_str(), &folder) != 0 || folder.st_dev != file.direct.status().st_dev)
    return std::nullopt;
  if (is_direct_) make_direct(file.direct);
  file.modified = modification_time(file.direct);
  return file;
}

DiskFile Disk::scratch() const {
  const ScratchName name(folder_);
  return adopt(File::open_to_update(name.path()));
}

std::unique_ptr<IoQueue> Disk::make_queue() const {
  std::unique_ptr<IoQueue> queue = uses_uring_ ? make_uring_queue() : nullptr;
  return queue ? std::move(queue) : make_thread_queue();
}

ExtentReader::ExtentReader(Disk& disk) : disk_(disk), queue_(disk.make_queue()) {}
ExtentReader::~ExtentReader() = default;

void ExtentReader::read(const DiskFile& file, std::size_t count,
                        const std::function<Extent(std::size_t)>& extent_of,
                        const std::function<void(std::size_t, std::span<const std::byte>)>& visit,
                        const ReadPolicy& policy) {
  const std::lock_guard lock(mutex_);
  const Stopwatch watch;
  Reading reading(file, disk_, *queue_, staging_, count, extent_of, policy);
  try {
    reading.run(visit);
  } catch (...) {
    queue_->drain();  // The requests must outlive their reads.
    throw;
  }
  if (file.modified && file.modified != modification_time(file.direct))
    throw failure("{}: the file was changed while it was in use", file.direct.path().string());
  disk_.counts().read_microseconds += static_cast<std::uint64_t>(1e6 * watch.seconds());
}

struct RegionWriter::Block {
  std::byte* data;
  Transfer transfer{};
};

RegionWriter::RegionWriter(Disk& disk, const DiskFile& file, std::span<const std::uint64_t> starts)
    : disk_(disk),
      file_(file),
      memory_((starts.size() + kSpareBuffers) * kBufferBytes),
      queue_(disk.make_queue()) {
  for (std::size_t at = 0; at < memory_.size(); at += kBufferBytes)
    blocks_.push_back({&memory_[at]});
  for (std::size_t i = 0; i < starts.size(); ++i) regions_.push_back({starts[i], &blocks_[i]});
  for (std::size_t i = starts.size(); i < blocks_.size(); ++i) sent_.push_back(&blocks_[i]);
}

RegionWriter::~RegionWriter() = default;

void RegionWriter::append(std::size_t region, std::span<const std::byte> bytes) {
  for (Region& target = regions_[region]; !bytes.empty();) {
    const std::size_t size = std::min(bytes.size(), kBufferBytes - target.filled);
    std::memcpy(target.block->data + target.filled, bytes.data(), size);
    bytes = bytes.subspan(size);
    if ((target.filled += size) == kBufferBytes) flush(target);
  }
}

void RegionWriter::flush(Region& region) {
  const std::span bytes(region.block->data, round_up(region.filled, kPageBytes));
  std::ranges::fill(bytes.subspan(region.filled), std::byte{0});
  region.block->transfer = {&file_, true, region.offset, bytes};
  queue_->add(region.block->transfer);
  queue_->progress(false);
  disk_.counts().written_bytes += bytes.size();

  region = {region.offset + bytes.size(), std::exchange(sent_[oldest_], region.block)};
  oldest_ = (oldest_ + 1) % sent_.size();
  while (region.block->transfer.is_pending) queue_->progress(true);
  region.block->transfer.confirm();
}

void RegionWriter::finish() {
  for (Region& region : regions_) {
    if (region.filled > 0) flush(region);
  }
  queue_->drain();
  for (const Block* block : sent_) block->transfer.confirm();
}

}  // namespace rondo::io
