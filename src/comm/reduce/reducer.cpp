// Chooses a route for each buffer. With several ranks on a host, each of them takes a lane: it sums
// one part of the buffer over its host, and then with the same rank of every other host.
#include <algorithm>

#include "comm/collectives.hpp"
#include "comm/host_memory.hpp"
#include "comm/reduce/stages.hpp"
#include "core/log.hpp"

namespace rondo::comm {
namespace {

/// About what a network carries in the time of one message's latency.
constexpr std::size_t kLatencyBytes = 32U << 10U;

constexpr std::size_t kLeastLaneBytes = 4U << 10U;

/// Every MPI library has this many.
constexpr int kTags = 1 << 15;

/// `bytes` is the whole buffer, since the lanes of a host share its link.
Algorithm between_hosts(std::size_t bytes, std::size_t hosts) {
  if (bytes <= kLatencyBytes) return Algorithm::doubling;
  return hosts < 4 || bytes / hosts >= kLatencyBytes ? Algorithm::ring : Algorithm::halving;
}

class Library final : public Reduction {
 public:
  Library(const Communicator& comm, std::size_t count) : transfers_(comm), count_(count) {}

  Range own() const override { return {0, count_}; }
  std::string name() const override { return "mpi"; }
  void start_sum(std::span<float> values) override { transfers_.sum(values); }
  void start_spread(std::span<std::byte>) override {}
  bool advance() override { return transfers_.done(); }

 private:
  Transfers transfers_;
  std::size_t count_;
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
  const std::size_t lanes = std::clamp<std::size_t>(bytes / kLeastLaneBytes, 1, most_lanes_);
  const Algorithm algorithm = options_.algorithm == Algorithm::automatic
                                  ? between_hosts(bytes, cluster_.hosts)
                                  : options_.algorithm;
  std::unique_ptr<Reduction> inside;
  try {
    if (shares_memory_) {
      inside = by_shared_memory(cluster_, count, cluster_.hosts == 1 ? most_lanes_ : lanes);
    }
  } catch (const CannotShare& error) {
    log::warning("{}; they travel as messages instead", error.what());
    shares_memory_ = false;
  }
  if (!inside) return by_messages(by_host_, algorithm, count);
  if (cluster_.hosts == 1) return inside;
  std::unique_ptr<Reduction> between = by_messages(lane_, algorithm, inside->own().size());
  return nested(std::move(inside), std::move(between), count);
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

void Reducer::finish(Reduction& reduction) const {
  by_host_.wait_until([&] { return reduction.advance(); });
}

void Reducer::all_reduce(Reduction& reduction, std::span<float> values) const {
  reduction.start_sum(values);
  finish(reduction);
  reduction.start_spread(std::as_writable_bytes(values));
  finish(reduction);
}

}  // namespace rondo::comm
