// Tests the collectives, point-to-point messages and deadlines, with MPI and without it.
#include "comm/collectives.hpp"

#include "core/timeline.hpp"
#include "support/catch.hpp"
#include "support/helpers.hpp"
#include "support/world.hpp"

namespace rondo::test {
namespace {

/// Returns all ranks with a limit on messages. A tiny one exercises the chunking of large buffers.
comm::Communicator with_message_limit(std::size_t bytes) {
  return world().with({world().limits().timeout_seconds, bytes});
}

std::vector<float> values_of_rank(int rank, std::size_t size) {
  Dice dice(rank);
  std::vector<float> values(size);
  for (float& value : values) value = static_cast<float>(dice.below(1000));
  return values;
}

}  // namespace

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

TEST_CASE("each reduction combines the values of all ranks, in chunks", "[comm]") {
  const comm::Communicator comm = with_message_limit(12);
  const auto ranks = std::uint64_t(comm.size());
  std::vector<double> sums(3, comm.rank() + 0.5);
  std::vector<double> maxima = sums;
  std::vector<std::uint64_t> counts(3, 3);
  std::vector<std::uint64_t> bits(3, std::uint64_t{3} << comm.rank());
  comm.sum(sums);
  comm.max(maxima);
  comm.sum(counts);
  comm.bit_or(bits);
  CHECK(sums == std::vector(3, double(ranks * ranks) / 2));
  CHECK(maxima == std::vector(3, double(ranks) - 0.5));
  CHECK(counts == std::vector(3, 3 * ranks));
  CHECK(bits == std::vector(3, (std::uint64_t{2} << ranks) - 1));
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

TEST_CASE("a wait ends at its deadline, and says in which phase", "[comm]") {
  comm::Transfers transfers(world().duplicate().with({.timeout_seconds = 0.05}));
  std::array<std::byte, 4> bytes{};
  const int silent = (world().rank() + 1) % world().size();
  transfers.receive(bytes, silent);
  timeline::enter("trial");
  CHECK_THROWS_WITH(transfers.wait(), says("waited 0.05 s in phase trial"));
}

TEST_CASE("a rank's messages to itself meet their receives by tag and in order", "[comm]") {
  const bool uses_world = GENERATE(false, true);
  const comm::Communicator comm = uses_world ? world().duplicate() : comm::Communicator::alone();
  const std::array sent{10, 20, 30};
  std::array received{0, 0, 0};
  comm::Transfers sends(comm);
  comm::Transfers receives(comm);
  const auto send = [&](std::size_t index, int tag) {
    sends.send(std::as_bytes(std::span(&sent[index], 1)), comm.rank(), tag);
  };
  const auto receive = [&](std::size_t index, int tag) {
    receives.receive(std::as_writable_bytes(std::span(&received[index], 1)), comm.rank(), tag);
  };
  receive(0, 2);
  send(0, 1);
  send(1, 1);
  CHECK(!receives.done());
  send(2, 2);
  receive(1, 1);
  receive(2, 1);
  receives.wait();
  sends.wait();
  CHECK(received == std::array{30, 10, 20});
}

TEST_CASE("a group of one rank is a whole cluster", "[comm]") {
  const comm::Communicator alone = comm::Communicator::alone();
  const comm::Cluster cluster = comm::Cluster::of(alone, alone.split_by_host());
  CHECK(cluster.hosts == 1);
  CHECK(comm::sum(cluster.lane, 2.5) == 2.5);
  CHECK(comm::all_gather(alone, 7) == std::vector{7});
  CHECK(comm::route(alone, std::vector{3, 1, 2}, [](int) { return 0; }) == std::vector{3, 1, 2});
}

TEST_CASE("consecutive ranks form simulated hosts", "[comm]") {
  CHECK(cluster().hosts == (world().size() + 1) / 2);
  CHECK(cluster().host_index == world().rank() / 2);
  CHECK(cluster().host.rank() == world().rank() % 2);
}

}  // namespace rondo::test
