#include "comm/reduce/schedule.hpp"

#include <algorithm>
#include <bit>

namespace rondo::comm {
namespace {

/// The hop that undoes a hop of the first half: what went out as terms comes back finished.
Hop reversed(const Hop& hop) { return {hop.from, hop.received, hop.to, hop.sent, false}; }

/// A power of two of the ranks. Of the first pairs, as many as there are ranks too many, only the
/// even rank is a member.
class Cube {
 public:
  Cube(int rank, int ranks)
      : rank_(rank),
        size_(static_cast<int>(std::bit_floor(unsigned(ranks)))),
        pairs_(ranks - size_) {}

  int size() const { return size_; }
  bool is_member() const { return !is_paired() || rank_ % 2 == 0; }
  int index() const { return is_paired() ? rank_ / 2 : rank_ - pairs_; }
  /// The member whose index differs in this bit.
  int partner(int bit) const {
    const int other = index() ^ bit;
    return other + std::min(other, pairs_);
  }

  /// The hop, if any, that adds a pair's buffers on its member.
  std::vector<Hop> fold(Range all) const {
    if (!is_paired()) return {};
    const int other = rank_ ^ 1;
    return {is_member() ? Hop{other, {}, other, all, true} : Hop{other, all, other, {}, true}};
  }

 private:
  bool is_paired() const { return rank_ < 2 * pairs_; }

  int rank_;
  int size_;
  int pairs_;
};

}  // namespace

Schedule ring_schedule(int rank, int ranks, std::size_t count, std::size_t chunk) {
  constexpr std::size_t most_in_flight = 8;
  const auto segment_behind = [&](int distance) {
    return Range{0, count}.share((rank + ranks - distance) % ranks, ranks);
  };
  const std::size_t chunks = std::max<std::size_t>(1, ceil_div(ceil_div(count, ranks), chunk));
  const auto pass_on = [&](std::vector<Hop>& hops, int distance, bool adds) {
    for (std::size_t i = 0; i < chunks; ++i) {
      hops.push_back({(rank + 1) % ranks, segment_behind(distance).share(i, chunks),
                      (rank + ranks - 1) % ranks, segment_behind(distance + 1).share(i, chunks),
                      adds});
    }
  };
  Schedule schedule{"ring", segment_behind(0), {}, {}, std::min(chunks, most_in_flight)};
  // Each round sends on what the last one brought. Spreading starts with the rank's own segment;
  // summing starts one further back, so as to end with it.
  for (int round = 0; round < ranks - 1; ++round) {
    pass_on(schedule.sum, round + 1, true);
    pass_on(schedule.spread, round, false);
  }
  return schedule;
}

Schedule halving_schedule(int rank, int ranks, std::size_t count) {
  const Cube cube(rank, ranks);
  Schedule schedule{"halving", {0, cube.is_member() ? count : 0}, cube.fold({0, count}), {}};
  // The largest messages go to the nearest partners.
  for (int bit = 1; cube.is_member() && bit < cube.size(); bit *= 2) {
    const std::size_t half = (cube.index() & bit) != 0 ? 1 : 0;
    const Range given = schedule.own.share(1 - half, 2);
    schedule.own = schedule.own.share(half, 2);
    schedule.sum.push_back({cube.partner(bit), given, cube.partner(bit), schedule.own, true});
  }
  std::transform(schedule.sum.rbegin(), schedule.sum.rend(), std::back_inserter(schedule.spread),
                 reversed);
  return schedule;
}

Schedule doubling_schedule(int rank, int ranks, std::size_t count) {
  const Cube cube(rank, ranks);
  const Range all{0, count};
  Schedule schedule{"doubling", cube.is_member() ? all : Range{}, cube.fold(all), {}, 1, false};
  std::ranges::transform(schedule.sum, std::back_inserter(schedule.spread), reversed);
  for (int bit = 1; cube.is_member() && bit < cube.size(); bit *= 2) {
    schedule.sum.push_back({cube.partner(bit), all, cube.partner(bit), all, true});
  }
  return schedule;
}

}  // namespace rondo::comm
