// A reduction inside a host, without messages.
//
// The buffer passes through in rounds, a cache-sized chunk of every part at a time. Each pair of
// ranks has two cells. In a round a rank fills one cell for each other rank, raises its counter,
// and reads their cells as their counters come up. For the next round the pair swaps cells. So no
// rank waits for a cell to be free, and it writes to cache lines that it has just read and thus
// holds, which doubles the speed between cores that share no cache.
#include <algorithm>
#include <atomic>

#include "comm/host_memory.hpp"
#include "comm/reduce/stages.hpp"

namespace rondo::comm {
namespace {

/// What a rank's cells hold together.
constexpr std::size_t kRoundBytes = 1U << 20U;
/// Ranks write to different pairs of cache lines.
constexpr std::size_t kLineBytes = 128;

class SharedMemory final : public Reduction {
 public:
  SharedMemory(const Cluster& cluster, std::size_t count, std::size_t owners)
      : rank_(cluster.host.rank()),
        ranks_(cluster.host.size()),
        owners_(owners),
        count_(count),
        rounds_(ranks_ == 1 ? 0
                            : ceil_div(part_of(0).size() * sizeof(float) * ranks_, kRoundBytes)),
        cell_bytes_(rounds_ == 0 ? 0 : round_up(chunk_of(0).size() * sizeof(float), kLineBytes)),
        memory_(cluster, ranks_ * (kLineBytes + ranks_ * cell_bytes_), "gradients") {
    written_by(rank_) = 0;
    cluster.host.barrier();
  }

  Range own() const override { return part_of(rank_); }
  std::string name() const override { return "shm"; }

  void start_sum(std::span<float> values) override { start(std::as_writable_bytes(values), true); }
  void start_spread(std::span<std::byte> elements) override { start(elements, false); }

  bool advance() override {
    while (round_ < rounds_) {
      for (; distance_ < ranks_; ++distance_) {
        const std::size_t other = (rank_ + distance_) % ranks_;
        if (written_by(other).load(std::memory_order_acquire) < written_) return false;
        read(other);
      }
      if (++round_ < rounds_) write();
    }
    return true;
  }

 private:
  Range part_of(std::size_t rank) const {
    return rank < owners_ ? Range{0, count_}.share(rank, owners_) : Range{};
  }
  Range chunk_of(std::size_t rank) const { return part_of(rank).share(round_, rounds_); }
  /// What one rank passes to another in this round: terms go to their owner, and results from it.
  std::span<std::byte> passed(std::size_t from, std::size_t to) const {
    return bytes_of(chunk_of(sums_ ? to : from), buffer_, count_);
  }

  /// The rounds for which a rank has written, over all halves.
  std::atomic_ref<std::uint64_t> written_by(std::size_t rank) const {
    return std::atomic_ref(memory_.as<std::uint64_t>()[rank * kLineBytes / sizeof(std::uint64_t)]);
  }
  std::byte* cell(std::size_t from, std::size_t to) const {
    const std::size_t index = written_ % 2 == 0 ? from * ranks_ + to : to * ranks_ + from;
    return memory_.as().data() + ranks_ * kLineBytes + index * cell_bytes_;
  }

  void start(std::span<std::byte> buffer, bool sums) {
    buffer_ = buffer;
    sums_ = sums;
    round_ = 0;
    if (rounds_ > 0) write();
  }

  void write() {
    ++written_;
    for (std::size_t other = 0; other < ranks_; ++other) {
      if (other != rank_) std::ranges::copy(passed(rank_, other), cell(rank_, other));
    }
    written_by(rank_).store(written_, std::memory_order_release);
    distance_ = 1;
  }

  void read(std::size_t other) const {
    const std::span<std::byte> target = passed(other, rank_);
    if (sums_) {
      add({reinterpret_cast<const float*>(cell(other, rank_)), target.size() / sizeof(float)},
          reinterpret_cast<float*>(target.data()));
    } else {
      std::copy_n(cell(other, rank_), target.size(), target.data());
    }
  }

  std::size_t rank_;
  std::size_t ranks_;
  std::size_t owners_;
  std::size_t count_;
  std::size_t rounds_;  // In a half.
  std::size_t round_ = 0;
  std::size_t cell_bytes_;
  HostMemory memory_;  // The counters, and then the cells.
  std::uint64_t written_ = 0;

  // The half at hand.
  std::span<std::byte> buffer_;
  bool sums_ = false;
  std::size_t distance_ = 1;  // To the next rank to read from.
};

}  // namespace

std::unique_ptr<Reduction> by_shared_memory(const Cluster& cluster, std::size_t count,
                                            std::size_t owners) {
  return std::make_unique<SharedMemory>(cluster, count, owners);
}

}  // namespace rondo::comm
