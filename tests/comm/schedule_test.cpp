// Simulates the schedules of all ranks in one process, so that any number of ranks can be tested.
#include "comm/reduce/schedule.hpp"

#include <deque>
#include <map>

#include "support/catch.hpp"

namespace rondo::test {
namespace {

using Sums = std::vector<std::size_t>;

/// Runs one phase. As in scheduled.cpp, a rank reads what it sends as early as the depth allows.
/// Returns the number of elements that each rank has sent, or nothing if the ranks deadlock.
Sums simulate(const std::vector<comm::Schedule>& schedules,
              std::vector<comm::Hop> comm::Schedule::*phase, std::vector<Sums>& buffers) {
  const bool adds = phase == &comm::Schedule::reduce_scatter;
  std::map<std::pair<int, int>, std::deque<Sums>> links;
  Sums posted(schedules.size());
  Sums finished(schedules.size());
  Sums sent(schedules.size());
  const auto advance = [&](int rank) {
    const std::vector<comm::Hop>& hops = schedules[rank].*phase;
    for (; posted[rank] < std::min(hops.size(), finished[rank] + schedules[rank].depth);
         ++posted[rank]) {
      const comm::Hop& hop = hops[posted[rank]];
      const auto message = hop.sent.of(std::span(buffers[rank]));
      if (!message.empty()) links[{rank, hop.to}].emplace_back(message.begin(), message.end());
      sent[rank] += message.size();
    }
    if (finished[rank] == hops.size()) return false;
    const comm::Hop& hop = hops[finished[rank]];
    std::deque<Sums>& link = links[{hop.from, rank}];
    if (!hop.received.empty()) {
      if (link.empty() || link.front().size() != hop.received.size()) return false;
      for (std::size_t i = 0; i < hop.received.size(); ++i) {
        std::size_t& value = buffers[rank][hop.received.begin + i];
        value = link.front()[i] + (adds ? value : 0);
      }
      link.pop_front();
    }
    ++finished[rank];
    return true;
  };
  for (bool has_moved = true; std::exchange(has_moved, false);) {
    for (int rank = 0; rank < int(schedules.size()); ++rank) has_moved |= advance(rank);
  }
  for (std::size_t rank = 0; rank < schedules.size(); ++rank) {
    if (finished[rank] < (schedules[rank].*phase).size()) return {};
  }
  return sent;
}

/// Checks that the schedules from `make` give every rank the right sums. Returns the number of
/// elements that each rank has sent.
template <class Make>
Sums check_all_reduce(int ranks, std::size_t count, const Make& make) {
  std::vector<comm::Schedule> schedules;
  std::vector<Sums> buffers(ranks, Sums(count));
  Sums expected(count);
  for (int rank = 0; rank < ranks; ++rank) {
    schedules.push_back(make(rank, ranks, count));
    for (std::size_t i = 0; i < count; ++i) expected[i] += buffers[rank][i] = (i + 1) << rank;
  }
  CAPTURE(schedules.front().name, ranks, count);
  Sums sent = simulate(schedules, &comm::Schedule::reduce_scatter, buffers);
  // Erase all but each rank's segment, because the all-gather must not depend on the rest.
  for (int rank = 0; rank < ranks; ++rank) {
    for (std::size_t i = 0; i < count; ++i)
      buffers[rank][i] *= schedules[rank].segment.contains(i) ? 1 : 0;
  }
  const Sums gathered = simulate(schedules, &comm::Schedule::all_gather, buffers);
  REQUIRE((!sent.empty() && !gathered.empty()));
  CHECK(std::ranges::count(buffers, expected) == ranks);
  std::ranges::transform(sent, gathered, sent.begin(), std::plus());
  return sent;
}

comm::Schedule ring_in_small_chunks(int rank, int ranks, std::size_t count) {
  return comm::ring_schedule(rank, ranks, count, 3);
}

}  // namespace

TEST_CASE("each schedule sums on any number of ranks", "[comm]") {
  for (int ranks = 1; ranks <= 33; ++ranks) {
    for (const std::size_t count : {0, 1, 7, 211}) {
      check_all_reduce(ranks, count, ring_in_small_chunks);
      check_all_reduce(ranks, count, comm::halving_schedule);
      check_all_reduce(ranks, count, comm::doubling_schedule);
    }
  }
}

TEST_CASE("the ring and halving send 2(N - 1) / N of the buffer from each rank", "[comm]") {
  CHECK(check_all_reduce(5, 100, ring_in_small_chunks) == Sums(5, 160));
  CHECK(check_all_reduce(8, 96, comm::halving_schedule) == Sums(8, 168));
  CHECK(check_all_reduce(8, 96, comm::doubling_schedule) == Sums(8, 3 * 96));
}

}  // namespace rondo::test
