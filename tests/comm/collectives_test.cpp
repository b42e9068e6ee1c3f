#include "rondo/comm/collectives.hpp"

#include "rondo/comm/ring.hpp"

#include "support/catch.hpp"
#include "support/helpers.hpp"
#include "support/world.hpp"

namespace rondo::test {
namespace {

/// Messages of 12 bytes at most exercise the chunking that large ones need.
comm::Communicator with_message_limit(std::size_t bytes) {
  return world().with({world().limits().timeout_seconds, bytes});
}

/// Whole numbers, whose sums are exact in any order.
std::vector<float> values_of_rank(int rank, std::size_t size) {
  Dice dice(rank);
  std::vector<float> values(size);
  for (float& value : values) value = static_cast<float>(dice.below(1000));
  return values;
}

std::vector<float> sum_over_ranks(std::size_t size) {
  std::vector<float> sums(size);
  for (int rank = 0; rank < world().size(); ++rank) {
    std::ranges::transform(sums, values_of_rank(rank, size), sums.begin(), std::plus());
  }
  return sums;
}

}  // namespace

TEST_CASE("the ring sums buffers of any length", "[comm]") {
  for (const std::size_t size : {0, 1, 2, 4, 7, 1000, 300'001}) {
    for (const std::size_t limit : {size < 10'000 ? 12 : 100'002, 1 << 30}) {
      CAPTURE(size, limit);
      std::vector<float> values = values_of_rank(world().rank(), size);
      comm::ring_all_reduce(with_message_limit(limit), values);
      CHECK((values == sum_over_ranks(size)));
    }
  }
}

TEST_CASE("all ranks end with the same bits", "[comm]") {
  std::vector<float> values = Dice(world().rank()).normal(5000);
  comm::ring_all_reduce(world(), values);
  std::vector<float> roots = values;
  comm::broadcast_all(world(), roots);
  CHECK((values == roots));
}

TEST_CASE("rings in flight together do not mix, in whatever order they are advanced", "[comm]") {
  std::vector<std::vector<float>> buffers;
  std::vector<comm::Ring> rings;
  for (const std::size_t size : {50'000, 3, 50'001}) {
    buffers.push_back(values_of_rank(world().rank(), size));
    rings.emplace_back(world(), static_cast<int>(rings.size()) + 1)
        .start_reduce_scatter(buffers.back());
  }
  Dice dice(world().rank());
  const auto advance_one = [&] {
    rings[dice.below(rings.size())].advance();
    return std::ranges::count_if(rings, [](auto& ring) { return ring.advance(); }) == 3;
  };
  world().wait_until(advance_one, [] { return "the rings"; });
  for (std::vector<float>& values : buffers) {
    std::vector<float> sums = sum_over_ranks(values.size());
    const Range own = comm::own_segment(world(), {0, values.size()});
    CHECK(std::ranges::equal(own.of(std::span(values)), own.of(std::span(sums))));
  }
}

TEST_CASE("items reach the ranks that they name, and some ranks have none", "[comm]") {
  const comm::Communicator comm = with_message_limit(12);
  const auto items_of = [](int rank) { return values_of_rank(rank, rank % 2 == 0 ? 100 : 0); };
  const auto destination = [&](float item) { return std::size_t(item) % 3 % comm.size(); };
  std::vector<float> all;
  for (int rank = 0; rank < comm.size(); ++rank) {
    std::ranges::copy(items_of(rank), std::back_inserter(all));
  }
  CHECK(comm::concatenate(comm, items_of(comm.rank())) == all);
  std::erase_if(all, [&](float item) { return destination(item) != std::size_t(comm.rank()); });
  CHECK(comm::route(comm, items_of(comm.rank()), destination) == all);
}

TEST_CASE("a fault on some ranks becomes one error on all", "[comm]") {
  const int first = world().size() / 2;
  const auto work = [&] {
    if (world().rank() >= first) throw bad_input("rank {}", world().rank());
  };
  CHECK_THROWS_WITH(comm::together(world(), work), fmt::format("rank {}", first));
  const auto refuse = [](std::string_view) { throw failure("disk full"); };
  CHECK_THROWS_WITH(comm::stream_to_root(world(), std::string(100'000, 'x'), refuse), "disk full");
}

TEST_CASE("a wait ends at its deadline, and says for whom it was", "[comm]") {
  comm::Transfers transfers(world().duplicate().with({.timeout_seconds = 0.05}));
  std::array<std::byte, 4> bytes{};
  const int silent = (world().rank() + 1) % world().size();
  transfers.receive(bytes, silent);
  CHECK_THROWS_WITH(transfers.wait(), says(fmt::format("for rank {}", silent)));
}

TEST_CASE("consecutive ranks form the hosts of a trial", "[comm]") {
  CHECK(cluster().hosts == (world().size() + 1) / 2);
  CHECK(cluster().host_index == world().rank() / 2);
  CHECK(cluster().host.rank() == world().rank() % 2);
}

}  // namespace rondo::test
