#include "comm/reduce/schedule.hpp"

#include <bit>

namespace rondo::comm {
namespace {

/// Returns the pattern that halving and doubling share. Its members are a power of two of the
/// ranks, and in round k a member meets the one whose index differs in bit k. With `halves`, the
/// two split their segment between them, so the largest messages go to the nearest ranks.
Schedule butterfly(int rank, int ranks, std::size_t count, bool halves) {
  // The first ranks form one pair for each rank too many. Of a pair, the even rank is the member.
  const auto members = static_cast<int>(std::bit_floor(static_cast<unsigned>(ranks)));
  const int pairs = ranks - members;
  const bool is_paired = rank < 2 * pairs;
  const bool is_member = !is_paired || rank % 2 == 0;
  const int index = is_paired ? rank / 2 : rank - pairs;

  Schedule schedule{.name = halves ? "halving" : "doubling",
                    .segment = {0, is_member ? count : 0},
                    .has_sole_owners = halves};
  // Sends `given` to the peer and receives the segment. The all-gather retraces these hops in
  // reverse, except those after which both ranks hold the same sums.
  const auto exchange_with = [&](int peer, Range given) {
    schedule.reduce_scatter.push_back({peer, given, peer, schedule.segment});
    if (given == schedule.segment) return;
    schedule.all_gather.insert(schedule.all_gather.begin(), {peer, schedule.segment, peer, given});
  };
  if (is_paired) exchange_with(rank ^ 1, {0, is_member ? 0 : count});
  for (int bit = 1; is_member && bit < members; bit *= 2) {
    const int other = index ^ bit;
    const Range before = schedule.segment;
    if (halves) schedule.segment = before.share(index < other ? 0 : 1, 2);
    exchange_with(other + std::min(other, pairs),
                  halves ? before.share(index < other ? 1 : 0, 2) : before);
  }
  return schedule;
}

}  // namespace

Schedule ring_schedule(int rank, int ranks, std::size_t count, std::size_t chunk) {
  constexpr std::size_t most_in_flight = 8;
  const int next = (rank + 1) % ranks;
  const int previous = (rank + ranks - 1) % ranks;
  const std::size_t chunks = std::max<std::size_t>(1, ceil_div(ceil_div(count, ranks), chunk));
  const auto segment_behind = [&](int distance) {
    return Range{0, count}.share((rank + ranks - distance) % ranks, ranks);
  };
  const auto pass_on = [&](int distance, std::size_t i) -> Hop {
    return {next, segment_behind(distance).share(i, chunks), previous,
            segment_behind(distance + 1).share(i, chunks)};
  };
  Schedule schedule{"ring", segment_behind(0), {}, {}, std::min(chunks, most_in_flight)};
  // Each round passes on what the previous one brought. The all-gather starts with the rank's own
  // segment. The reduce-scatter starts one segment further back, so that it ends with that one.
  for (int round = 0; round < ranks - 1; ++round) {
    for (std::size_t i = 0; i < chunks; ++i) {
      schedule.reduce_scatter.push_back(pass_on(round + 1, i));
      schedule.all_gather.push_back(pass_on(round, i));
    }
  }
  return schedule;
}

Schedule halving_schedule(int rank, int ranks, std::size_t count) {
  return butterfly(rank, ranks, count, true);
}

Schedule doubling_schedule(int rank, int ranks, std::size_t count) {
  return butterfly(rank, ranks, count, false);
}

}  // namespace rondo::comm
