// Tests every all-reduce algorithm on real ranks, which are grouped into simulated hosts.
#include "comm/reduction.hpp"

#include "comm/collectives.hpp"
#include "support/catch.hpp"
#include "support/helpers.hpp"
#include "support/world.hpp"

namespace rondo::test {
namespace {

using comm::Algorithm;

/// Returns a rank's input. The values are integers, so their sums are exact in any order.
std::vector<float> terms_of_rank(int rank, std::size_t size) {
  Dice dice(rank);
  std::vector<float> values(size);
  for (float& value : values) value = static_cast<float>(dice.below(1000));
  return values;
}

std::vector<float> sum_over_ranks(std::size_t size) {
  std::vector<float> sums(size);
  for (int rank = 0; rank < world().size(); ++rank) {
    std::ranges::transform(sums, terms_of_rank(rank, size), sums.begin(), std::plus());
  }
  return sums;
}

/// Assigns the ranks to simulated hosts in turn, so that consecutive ranks are on different hosts.
comm::Cluster round_robin_hosts(int hosts, std::size_t max_message_bytes = 1U << 30U) {
  const comm::Communicator all =
      world().with({world().limits().timeout_seconds, max_message_bytes});
  return comm::Cluster::of(all, all.split(all.rank() % hosts));
}

std::vector<float> all_reduce(comm::Reducer& reducer, std::vector<float> values) {
  reducer.all_reduce(*reducer.plan(values.size()), values);
  return values;
}

}  // namespace

TEST_CASE("every algorithm sums buffers of any length, to the same bits on all ranks", "[comm]") {
  const auto [algorithm, hosts] =
      GENERATE(Catch::Generators::table<Algorithm, int>({{Algorithm::automatic, 1},
                                                         {Algorithm::automatic, 2},
                                                         {Algorithm::automatic, 4},
                                                         {Algorithm::automatic, 5},
                                                         {Algorithm::ring, 2},
                                                         {Algorithm::halving, 2},
                                                         {Algorithm::doubling, 2},
                                                         {Algorithm::library, 2}}));
  for (const std::size_t size : {0, 1, 2, 4, 7, 1000, 20'001, 700'001}) {
    CAPTURE(algorithm, hosts, size);
    // A tiny limit exercises the chunking that buffers too long for an `int` need.
    const comm::Cluster machines = round_robin_hosts(hosts, size < 1000 ? 12 : 400'002);
    comm::Reducer reducer(machines, {algorithm});
    CHECK((all_reduce(reducer, terms_of_rank(world().rank(), size)) == sum_over_ranks(size)));

    const std::vector<float> rounded = all_reduce(reducer, Dice(world().rank()).normal(size));
    std::vector<float> on_root = rounded;
    comm::broadcast_all(world(), on_root);
    CHECK((rounded == on_root));
  }
}

TEST_CASE("partial sums in bf16 halve the reduce-scatter's bytes, and ranks still agree",
          "[comm]") {
  const Algorithm algorithm = GENERATE(Algorithm::ring, Algorithm::halving);
  constexpr std::size_t size = 60'000;
  comm::Reducer reducer(cluster(), {algorithm, Precision::bf16});
  const comm::Traffic before = comm::Transfers::sent();
  const std::vector<float> sums = all_reduce(reducer, terms_of_rank(world().rank(), size));
  const std::size_t bytes = comm::sum(world(), (comm::Transfers::sent() - before).bytes);
  CHECK(bytes == (world().size() - 1) * size * (2 + 4));
  CHECK(relative_error(sums, sum_over_ranks(size)) < 0.01);
  std::vector<float> on_root = sums;
  comm::broadcast_all(world(), on_root);
  CHECK((sums == on_root));
}

TEST_CASE("only one copy of a buffer leaves a host, however many ranks it has", "[comm]") {
  constexpr std::size_t size = 100'000;
  const comm::Cluster machines = round_robin_hosts(2);
  comm::Reducer reducer(machines);
  const comm::Traffic before = comm::Transfers::sent();
  all_reduce(reducer, std::vector<float>(size));
  CHECK(comm::sum(machines.host, (comm::Transfers::sent() - before).bytes) ==
        (machines.hosts == 2 ? size * sizeof(float) : 0));
}

TEST_CASE("reductions in flight together do not mix, in whatever order they advance", "[comm]") {
  const comm::Cluster machines = round_robin_hosts(GENERATE(1, 2, 5));
  comm::Reducer reducer(machines);
  std::vector<std::vector<float>> buffers;
  std::vector<std::unique_ptr<comm::Reduction>> reductions;
  for (const std::size_t size : {300'000, 3, 300'001}) {
    buffers.push_back(terms_of_rank(world().rank(), size));
    reductions.push_back(reducer.plan(size));
  }
  for (std::size_t i = 0; i < buffers.size(); ++i)
    reductions[i]->start(comm::Phase::reduce_scatter,
                         std::as_writable_bytes(std::span(buffers[i])));
  Dice dice(world().rank());
  world().wait_until([&] {
    reductions[dice.below(reductions.size())]->advance();
    return std::ranges::count_if(reductions, [](auto& next) { return next->advance(); }) == 3;
  });
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    std::vector<float> sums = sum_over_ranks(buffers[i].size());
    const Range segment = reductions[i]->segment();
    CHECK(std::ranges::equal(segment.of(std::span(buffers[i])), segment.of(std::span(sums))));
  }
}

}  // namespace rondo::test
