// Tests the installed all-reduce as another program would use it, through its shared library only.
#include "rondo/all_reduce.hpp"

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "support/catch.hpp"

namespace rondo::test {
namespace {

using Route = AllReduce::Route;

int rank_in(MPI_Comm comm = MPI_COMM_WORLD) {
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  return rank;
}

/// Sums a buffer in which rank r has (r + 1) (i mod 97) at index i. Returns whether that is right.
bool sums_correctly(AllReduce& all_reduce, std::size_t count, MPI_Comm comm = MPI_COMM_WORLD) {
  const auto multiples_of = [&](int factor) {
    std::vector<float> values(count);
    for (std::size_t i = 0; i < count; ++i) values[i] = static_cast<float>(factor * (i % 97));
    return values;
  };
  int ranks = 0;
  MPI_Comm_size(comm, &ranks);
  std::vector<float> values = multiples_of(rank_in(comm) + 1);
  all_reduce.sum(values.data(), count);
  return values == multiples_of(ranks * (ranks + 1) / 2);
}

template <class Work>
std::string error_of(const Work& work) {
  try {
    work();
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "no error";
}

/// Returns the number of System V shared memory objects that this process has mapped.
std::size_t shared_mappings() {
  std::ifstream maps("/proc/self/maps");
  std::size_t count = 0;
  for (std::string line; std::getline(maps, line);) {
    count += line.find("/SYSV") == std::string::npos ? 0 : 1;
  }
  return count;
}

auto threads() { return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}); }

}  // namespace

TEST_CASE("both routes sum buffers of any length, again and again", "[all_reduce]") {
  AllReduce all_reduce(MPI_COMM_WORLD, GENERATE(Route::automatic, Route::ring));
  for (const std::size_t count : {0, 1, 2, 1000, 700'001, 2, 700'001, 0}) {
    CAPTURE(count);
    CHECK(sums_correctly(all_reduce, count));
  }
}

TEST_CASE("plans are reused, their number is bounded, and all go at the end", "[all_reduce]") {
  const std::size_t before = shared_mappings();
  {
    AllReduce all_reduce(MPI_COMM_WORLD);
    for (const std::size_t count : {5, 6, 5, 6}) CHECK(sums_correctly(all_reduce, count));
    CHECK(shared_mappings() == before + 2);
    for (std::size_t count = 1; count <= 70; ++count) CHECK(sums_correctly(all_reduce, count));
    CHECK(sums_correctly(all_reduce, 1));
    CHECK(shared_mappings() == before + 64);
  }
  CHECK(shared_mappings() == before);
}

TEST_CASE("an object leaves no communicator behind", "[all_reduce]") {
  // Open MPI gives a new communicator the lowest free number.
  const auto next_numbers = [] {
    std::vector<MPI_Comm> copies(8);
    std::vector<MPI_Fint> numbers;
    for (MPI_Comm& copy : copies) {
      MPI_Comm_dup(MPI_COMM_SELF, &copy);
      numbers.push_back(MPI_Comm_c2f(copy));
    }
    for (MPI_Comm& copy : copies) MPI_Comm_free(&copy);
    return numbers;
  };
  const std::vector<MPI_Fint> before = next_numbers();
  {
    AllReduce all_reduce(MPI_COMM_WORLD, Route::ring);
    CHECK(sums_correctly(all_reduce, 10));
  }
  CHECK(next_numbers() == before);
}

TEST_CASE("each part of a job sums alone, and may free its communicator", "[all_reduce]") {
  MPI_Comm part = MPI_COMM_NULL;
  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank_in() % 2, 0, &part);
  MPI_Comm_dup(part, &copy);
  AllReduce first(copy, GENERATE(Route::automatic, Route::ring));
  MPI_Comm_free(&copy);
  AllReduce second = std::move(first);
  CHECK(sums_correctly(second, 5000 + rank_in() % 2, part));
  MPI_Comm_free(&part);
}

TEST_CASE("the caller's messages, handlers and threads stay as they were", "[all_reduce]") {
  const auto threads_before = threads();
  int received = -1;
  MPI_Request anything = MPI_REQUEST_NULL;
  MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &anything);

  AllReduce all_reduce(MPI_COMM_WORLD, Route::ring);
  CHECK(sums_correctly(all_reduce, 100'000));

  const int sent = 42;
  MPI_Send(&sent, 1, MPI_INT, rank_in(), 0, MPI_COMM_WORLD);
  MPI_Wait(&anything, MPI_STATUS_IGNORE);
  CHECK(received == sent);
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler);
  CHECK(handler == MPI_ERRORS_ARE_FATAL);
  MPI_Errhandler_free(&handler);
  CHECK(std::signal(SIGUSR1, SIG_DFL) == SIG_DFL);
  CHECK(threads() == threads_before);
}

TEST_CASE("each wrong call gets its own message", "[all_reduce]") {
  CHECK(error_of([] { return AllReduce(MPI_COMM_NULL); }) ==
        "rondo::AllReduce: the communicator is MPI_COMM_NULL");
  CHECK(error_of([] { return AllReduce(MPI_COMM_WORLD, Route::ring, 0); }) ==
        "rondo::AllReduce: the timeout must be positive");
  const Route route = rank_in() == 1 ? Route::ring : Route::automatic;
  CHECK(error_of([&] { return AllReduce(MPI_COMM_WORLD, route); }) ==
        "rondo::AllReduce: rank 1 has route 1, and rank 0 has 0");
  CHECK(error_of([] { AllReduce(MPI_COMM_WORLD).sum(nullptr, 1); }) ==
        "rondo::AllReduce: the buffer is null");

  AllReduce all_reduce(MPI_COMM_WORLD);
  CHECK(error_of([&] { sums_correctly(all_reduce, rank_in() == 1 ? 8 : 7); }) ==
        "rondo::AllReduce: rank 1 has count 8, and rank 0 has 7");
  CHECK(error_of([&] { sums_correctly(all_reduce, 7); }) ==
        "rondo::AllReduce: an earlier call has failed");
}

TEST_CASE("the wait for a missing rank times out", "[all_reduce]") {
  MPI_Barrier(MPI_COMM_WORLD);
  AllReduce all_reduce(MPI_COMM_WORLD, Route::automatic, 2);
  CHECK(sums_correctly(all_reduce, 10));
  if (rank_in() == 0) return;
  CHECK(error_of([&] { sums_correctly(all_reduce, 10); }) ==
        "rondo::AllReduce: timed out; a rank is missing, or has made another call");
}

}  // namespace rondo::test
