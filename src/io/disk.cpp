#include "io/disk.hpp"

#include <array>
#include <cerrno>
#include <cstring>

#include <fcntl.h>
#include <unistd.h>

#include "core/timer.hpp"
#include "io/io_queue.hpp"

namespace rondo::io {
namespace {

/// Extents are merged into requests of up to this size.
constexpr std::size_t kRequestBytes = std::size_t{512} << 10U;

std::int64_t modification_time(const File& file) {
  const timespec time = file.status().st_mtim;
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

void make_direct(const File& file) {
  if (fcntl(file.descriptor(), F_SETFL, O_DIRECT) != 0)
    throw system_failure("turn on direct I/O", file.path());
}

/// A read of the whole sectors that hold some consecutive extents.
struct ReadRequest {
  Range extents;
  Range sectors;               // These are byte offsets in the file.
  std::uint64_t position = 0;  // This offset in the staging ring keeps growing as the ring wraps.
  Transfer transfer{};
};

/// Returns the request that begins with the first of `extents`, and takes in as many of the others
/// as `policy` allows. It is empty if `extents` is.
template <class SectorsOf>
ReadRequest merge_extents(Range extents, const SectorsOf& sectors_of, const ReadPolicy& policy) {
  if (extents.empty()) return {};
  ReadRequest request{{extents.begin, extents.begin + 1}, sectors_of(extents.begin)};
  for (; policy.merges && request.extents.end < extents.end; ++request.extents.end) {
    const Range next = sectors_of(request.extents.end);
    if (next.begin > request.sectors.end + policy.gap) break;
    if (next.end - request.sectors.begin > kRequestBytes) break;
    request.sectors.end = std::max(request.sectors.end, next.end);
  }
  return request;
}

/// Gives `request` its place in the `staging` ring, after the requests that are `in_flight`.
/// Returns false if the ring has no room yet. An idle ring grows to hold a request of any size.
bool allocate_staging(ReadRequest& request, const std::deque<ReadRequest>& in_flight,
                      Buffer<std::byte>& staging) {
  const std::size_t size = request.sectors.size();
  if (in_flight.empty()) {
    staging.reset(std::max(size, ExtentReader::kStagingBytes));
    request.position = 0;
    return true;
  }
  const std::size_t ring = staging.size();
  request.position = in_flight.back().position + in_flight.back().sectors.size();
  if (request.position % ring + size > ring) request.position = round_up(request.position, ring);
  return request.position + size <= in_flight.front().position + ring;
}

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
  // Reading the end of a page shows whether direct I/O works, and whether it takes small sectors.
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

DiskFile Disk::open_direct(File file) const {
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
  return open_direct(File::open_to_update(name.path()));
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
  const auto sectors_of = [&, mask = disk_.sector() - 1](std::size_t i) {
    const Extent extent = extent_of(i);
    const std::uint64_t begin = file.start + extent.offset;
    return Range{begin & ~mask, (begin + extent.size + mask) & ~mask};
  };
  // Requests finish in any order, and are delivered in the order in which they were started.
  std::deque<ReadRequest> in_flight;
  ReadRequest next = merge_extents({0, count}, sectors_of, policy);
  const auto start_requests = [&] {
    while (!next.extents.empty() && queue_->pending() < policy.depth &&
           allocate_staging(next, in_flight, staging_)) {
      const auto bytes =
          staging_.span().subspan(next.position % staging_.size(), next.sectors.size());
      next.transfer = {&file, /*is_write=*/false, next.sectors.begin, bytes};
      queue_->add(in_flight.emplace_back(next).transfer);
      ++disk_.counts().reads;
      disk_.counts().read_bytes += bytes.size();
      next = merge_extents({next.extents.end, count}, sectors_of, policy);
    }
  };
  // This delivers a limited amount at a time, or the device would run out of requests meanwhile.
  const auto deliver_finished = [&] {
    for (std::size_t bytes = 0;
         bytes < kRequestBytes && !in_flight.empty() && !in_flight.front().transfer.is_pending;
         in_flight.pop_front()) {
      const auto& [extents, sectors, position, transfer] = in_flight.front();
      transfer.confirm();
      for (std::size_t i = extents.begin; i < extents.end; ++i) {
        const Extent extent = extent_of(i);
        visit(i, transfer.bytes.subspan(file.start + extent.offset - sectors.begin, extent.size));
      }
      bytes += sectors.size();
    }
  };
  try {
    while (!next.extents.empty() || !in_flight.empty()) {
      start_requests();
      queue_->progress(in_flight.front().transfer.is_pending);
      deliver_finished();
    }
  } catch (...) {
    queue_->drain();  // The requests must outlive their reads.
    throw;
  }
  if (file.modified && file.modified != modification_time(file.direct))
    throw failure("{}: the file was changed while it was in use", file.direct.path().string());
  disk_.counts().read_microseconds += static_cast<std::uint64_t>(1e6 * watch.seconds());
}

RegionWriter::RegionWriter(Disk& disk, const DiskFile& file, std::span<const std::uint64_t> starts)
    : disk_(disk),
      file_(file),
      memory_((starts.size() + kSpareBuffers) * kBufferBytes),
      queue_(disk.make_queue()) {
  for (std::size_t at = 0; at < memory_.size(); at += kBufferBytes)
    blocks_.push_back({.bytes = memory_.span().subspan(at, 0)});
  for (std::size_t i = 0; i < starts.size(); ++i) regions_.push_back({starts[i], &blocks_[i]});
  for (std::size_t i = starts.size(); i < blocks_.size(); ++i) spares_.push_back(&blocks_[i]);
}

RegionWriter::~RegionWriter() = default;

void RegionWriter::append(std::size_t region, std::span<const std::byte> bytes) {
  for (Region& target = regions_[region]; !bytes.empty();) {
    const std::size_t size = std::min(bytes.size(), kBufferBytes - target.filled);
    std::memcpy(target.block->bytes.data() + target.filled, bytes.data(), size);
    bytes = bytes.subspan(size);
    if ((target.filled += size) == kBufferBytes) flush(target);
  }
}

void RegionWriter::flush(Region& region) {
  const std::span bytes(region.block->bytes.data(), round_up(region.filled, kPageBytes));
  std::ranges::fill(bytes.subspan(region.filled), std::byte{0});
  *region.block = {&file_, /*is_write=*/true, region.offset, bytes};
  queue_->add(*region.block);
  queue_->progress(false);
  disk_.counts().written_bytes += bytes.size();

  spares_.push_back(region.block);
  region = {region.offset + bytes.size(), spares_.front()};
  spares_.pop_front();
  while (region.block->is_pending) queue_->progress(true);
  region.block->confirm();
}

void RegionWriter::finish() {
  for (Region& region : regions_) {
    if (region.filled > 0) flush(region);
  }
  queue_->drain();
  for (const Transfer* block : spares_) block->confirm();
}

}  // namespace rondo::io
