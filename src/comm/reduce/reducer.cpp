// Chooses an algorithm for each size of buffer. With several ranks on a host, the all-reduce is
// hierarchical. Each rank sums one segment over its host, through shared memory, and then with the
// ranks that have the same place on the other hosts. Those ranks are called a lane.
#include "comm/collectives.hpp"
#include "comm/host_memory.hpp"
#include "comm/reduce/stages.hpp"
#include "core/log.hpp"

namespace rondo::comm {
namespace {

/// A network carries about this many bytes in the time of one message's latency.
constexpr std::size_t kLatencyBytes = 32U << 10U;
/// A small buffer uses fewer lanes, so that each of them has at least this much to send.
constexpr std::size_t kLeastLaneBytes = 4U << 10U;
/// The MPI standard guarantees this many tags.
constexpr int kTags = 1 << 15;

/// Returns the algorithm with the fewest rounds for a small buffer, and one with the fewest bytes
/// for a large one. `bytes` counts the whole buffer, because the lanes of a host share its link.
Algorithm between_hosts(std::size_t bytes, std::size_t hosts) {
  if (bytes <= kLatencyBytes) return Algorithm::doubling;
  return hosts < 4 || bytes / hosts >= kLatencyBytes ? Algorithm::ring : Algorithm::halving;
}

/// Uses `MPI_Iallreduce`. That gives every rank all sums, so the all-gather has nothing to do.
class Library final : public Reduction {
 public:
  Library(const Communicator& comm, std::size_t count)
      : Reduction("mpi", count, {0, count}), transfers_(comm) {}

  void start(Phase phase, std::span<std::byte> buffer) override {
    if (phase == Phase::all_gather) return;
    transfers_.sum({reinterpret_cast<float*>(buffer.data()), count()});
  }
  bool advance() override { return transfers_.done(); }

 private:
  Transfers transfers_;
};

/// Chains two reductions: `outer` works between hosts, on the segment that `inner` gives this rank
/// inside its host. The reduce-scatter runs inside first, and the all-gather runs inside last.
class Hierarchical final : public Reduction {
 public:
  Hierarchical(std::unique_ptr<Reduction> inner, std::unique_ptr<Reduction> outer,
               std::size_t count)
      : Reduction(inner->name() + "+" + outer->name(), count,
                  outer->segment().moved_by(inner->segment().begin)),
        inner_(std::move(inner)),
        outer_(std::move(outer)) {}

  void start(Phase phase, std::span<std::byte> buffer) override {
    const std::span<std::byte> lane = bytes_of(inner_->segment(), buffer);
    std::function<void()> start_first = [=, this] { inner_->start(phase, buffer); };
    start_second_ = [=, this] { outer_->start(phase, lane); };
    if (phase == Phase::all_gather) std::swap(start_first, start_second_);
    start_first();
  }

  bool advance() override {
    // The level that is idle reports that it is complete.
    const auto advance_both = [&] { return inner_->advance() && outer_->advance(); };
    if (start_second_ && advance_both()) std::exchange(start_second_, nullptr)();
    return !start_second_ && advance_both();
  }

 private:
  std::unique_ptr<Reduction> inner_;
  std::unique_ptr<Reduction> outer_;
  std::function<void()> start_second_;  // This is set while the first level of a phase runs.
};

}  // namespace

Reducer::Reducer(const Cluster& cluster, ReduceOptions options)
    : cluster_(cluster),
      options_(options),
      by_host_(cluster.world.split(0, cluster.host_index)),
      lane_(cluster.lane.duplicate()),
      most_lanes_(std::ranges::min(all_gather(cluster.world, cluster.host.size()))),
      shares_memory_(options.algorithm == Algorithm::automatic &&
                     cluster.hosts < cluster.world.size()) {
  if (options.wire == Precision::bf16 && cluster.hosts == 1 &&
      (shares_memory_ || cluster.world.size() == 1)) {
    log::warning("--wire bf16 has no effect on one host");
  }
}

std::unique_ptr<Reduction> Reducer::plan(std::size_t count) {
  const std::size_t bytes = count * sizeof(float);
  const Algorithm algorithm = options_.algorithm == Algorithm::automatic
                                  ? between_hosts(bytes, cluster_.hosts)
                                  : options_.algorithm;
  if (!shares_memory_) return by_messages(by_host_, algorithm, count);
  try {
    if (cluster_.hosts == 1) return by_shared_memory(cluster_, count, most_lanes_);
    const std::size_t lanes = std::clamp<std::size_t>(bytes / kLeastLaneBytes, 1, most_lanes_);
    std::unique_ptr<Reduction> inner = by_shared_memory(cluster_, count, lanes);
    std::unique_ptr<Reduction> outer = by_messages(lane_, algorithm, inner->segment().size());
    return std::make_unique<Hierarchical>(std::move(inner), std::move(outer), count);
  } catch (const CannotShare& error) {
    log::warning("{}; they travel as messages instead", error.what());
    shares_memory_ = false;
    return by_messages(by_host_, algorithm, count);
  }
}

std::unique_ptr<Reduction> Reducer::by_messages(const Communicator& comm, Algorithm algorithm,
                                                std::size_t count) {
  const auto follow = [&](Schedule schedule) {
    next_tag_ = (next_tag_ + 1) % kTags;
    return by_schedule(comm, next_tag_, std::move(schedule), count, options_.wire);
  };
  switch (algorithm) {
    case Algorithm::library:
      return std::make_unique<Library>(comm, count);
    case Algorithm::doubling:
      return follow(doubling_schedule(comm.rank(), comm.size(), count));
    case Algorithm::halving:
      return follow(halving_schedule(comm.rank(), comm.size(), count));
    default:
      return follow(ring_schedule(comm.rank(), comm.size(), count, kEagerBytes / sizeof(float)));
  }
}

void Reducer::run(Reduction& reduction, Phase phase, std::span<float> values) const {
  reduction.start(phase, std::as_writable_bytes(values));
  by_host_.wait_until([&] { return reduction.advance(); });
}

void Reducer::all_reduce(Reduction& reduction, std::span<float> values) const {
  run(reduction, Phase::reduce_scatter, values);
  run(reduction, Phase::all_gather, values);
}

}  // namespace rondo::comm
