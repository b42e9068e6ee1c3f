// A reduction over the ranks of one host, through shared memory instead of messages.
//
// The buffer passes through in rounds, one cache-sized chunk of every segment at a time. Each pair
// of ranks has two cells in shared memory. In a round, a rank fills one cell for each other rank,
// raises its counter, and reads the others' cells as their counters catch up. For the next round
// the pair swaps cells. So no rank waits for a cell to become free, and it writes to cache lines
// that it has just read and therefore holds. That doubles the speed between cores that share no
// cache.
#include <atomic>

#include "comm/host_memory.hpp"
#include "comm/reduce/stages.hpp"

namespace rondo::comm {
namespace {

/// A rank's cells hold about this much together.
constexpr std::size_t kRoundBytes = 1U << 20U;
/// Counters and cells are aligned to pairs of cache lines, which processors fetch together, so that
/// there is no false sharing.
constexpr std::size_t kLineBytes = 128;

/// Returns a rank's segment, if the first `owners` ranks share `count` elements equally.
Range segment_of(std::size_t rank, std::size_t owners, std::size_t count) {
  return rank < owners ? Range{0, count}.share(rank, owners) : Range{};
}

class SharedMemory final : public Reduction {
 public:
  SharedMemory(const Cluster& cluster, std::size_t count, std::size_t owners)
      : Reduction("shm", count, segment_of(cluster.host.rank(), owners, count)),
        rank_(cluster.host.rank()),
        ranks_(cluster.host.size()),
        owners_(owners) {
    // A cell must hold the longest chunk of the longest segment. A rank alone needs no rounds.
    const std::size_t longest = ranks_ == 1 ? 0 : ceil_div(count, owners);
    round_ = rounds_ = ceil_div(longest * sizeof(float) * ranks_, kRoundBytes);
    if (rounds_ > 0) cell_bytes_ = round_up(ceil_div(longest, rounds_) * sizeof(float), kLineBytes);
    memory_ = HostMemory(cluster, ranks_ * (kLineBytes + ranks_ * cell_bytes_), "gradients");
    counter_of(rank_) = 0;
    cluster.host.barrier();
  }

  void start(Phase phase, std::span<std::byte> buffer) override {
    buffer_ = buffer;
    adds_ = phase == Phase::reduce_scatter;
    round_ = 0;
    if (rounds_ > 0) write_cells();
  }

  bool advance() override {
    while (round_ < rounds_) {
      for (; distance_ < ranks_; ++distance_) {
        const std::size_t other = (rank_ + distance_) % ranks_;
        if (counter_of(other).load(std::memory_order_acquire) < written_) return false;
        const std::span<std::byte> target = chunk(other, rank_);
        if (adds_) {
          accumulate(cell(other, rank_), Precision::fp32, target);
        } else {
          std::copy_n(cell(other, rank_), target.size(), target.data());
        }
      }
      if (++round_ < rounds_) write_cells();
    }
    return true;
  }

 private:
  /// Returns the chunk of the buffer that one rank passes to another in this round. Terms go to the
  /// segment's owner, and results come from it.
  std::span<std::byte> chunk(std::size_t from, std::size_t to) const {
    return bytes_of(segment_of(adds_ ? to : from, owners_, count()).share(round_, rounds_),
                    buffer_);
  }

  /// Returns the number of rounds for which a rank has filled its cells, over all phases so far.
  std::atomic_ref<std::uint64_t> counter_of(std::size_t rank) const {
    return std::atomic_ref(memory_.as<std::uint64_t>()[rank * kLineBytes / sizeof(std::uint64_t)]);
  }

  std::byte* cell(std::size_t from, std::size_t to) const {
    const std::size_t index = written_ % 2 == 0 ? from * ranks_ + to : to * ranks_ + from;
    return memory_.as().data() + ranks_ * kLineBytes + index * cell_bytes_;
  }

  void write_cells() {
    ++written_;
    for (std::size_t other = 0; other < ranks_; ++other) {
      if (other != rank_) std::ranges::copy(chunk(rank_, other), cell(rank_, other));
    }
    counter_of(rank_).store(written_, std::memory_order_release);
    distance_ = 1;
  }

  std::size_t rank_;
  std::size_t ranks_;
  std::size_t owners_;
  std::size_t rounds_ = 0;  // Each phase takes this many.
  std::size_t cell_bytes_ = 0;
  HostMemory memory_;          // It holds the counters, and then the cells.
  std::uint64_t written_ = 0;  // This is a private copy of this rank's counter.

  // These describe the phase in progress.
  std::span<std::byte> buffer_;
  bool adds_ = false;  // The phase is the reduce-scatter.
  std::size_t round_ = 0;
  std::size_t distance_ = 1;  // The next rank to read from is this far after this one.
};

}  // namespace

std::unique_ptr<Reduction> by_shared_memory(const Cluster& cluster, std::size_t count,
                                            std::size_t owners) {
  return std::make_unique<SharedMemory>(cluster, count, owners);
}

}  // namespace rondo::comm
