#include "rondo/comm/communicator.hpp"

#include <array>
#include <chrono>
#include <thread>

#include "rondo/core/error.hpp"
#include "rondo/core/timer.hpp"

#include "mpi_handle.hpp"

namespace rondo::comm {
namespace {

/// Runs one non-blocking collective, which `start(&request)` begins.
template <class Start>
void complete(const Communicator& comm, const Start& start) {
  MPI_Request request = MPI_REQUEST_NULL;
  check(start(&request));
  const auto poll = [&] {
    int done = 0;
    check(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
    return done != 0;
  };
  comm.wait_until(poll, [] { return "the other ranks"; });
}

template <class T>
void reduce(const Communicator& comm, MPI_Comm group, std::span<T> values, MPI_Datatype type,
            MPI_Op operation) {
  for_each_chunk(values, comm.limits(), [&](T* first, int count) {
    complete(comm, [&](MPI_Request* request) {
      return MPI_Iallreduce(MPI_IN_PLACE, first, count, type, operation, group, request);
    });
  });
}

}  // namespace

void check(int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw failure("MPI failed: {}", text.data());
}

Communicator::Communicator(std::shared_ptr<Handle> handle, const Limits& limits)
    : handle_(std::move(handle)), limits_(limits) {
  check(MPI_Comm_rank(handle_->group, &rank_));
  check(MPI_Comm_size(handle_->group, &size_));
}

Communicator Communicator::with(const Limits& limits) const { return {handle_, limits}; }

Communicator Communicator::split(int colour) const {
  barrier();  // Splitting blocks without a deadline, so first see that everyone has come.
  auto part = std::make_shared<Handle>();
  check(MPI_Comm_split(handle_->group, colour, rank_, &part->group));
  return {part, limits_};
}

Communicator Communicator::split_by_host() const {
  barrier();
  auto part = std::make_shared<Handle>();
  check(MPI_Comm_split_type(handle_->group, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL,
                            &part->group));
  return {part, limits_};
}

void Communicator::barrier() const {
  complete(*this, [&](MPI_Request* request) { return MPI_Ibarrier(handle_->group, request); });
}

void Communicator::broadcast(std::span<std::byte> bytes, int root) const {
  for_each_chunk(bytes, limits_, [&](std::byte* first, int count) {
    complete(*this, [&](MPI_Request* request) {
      return MPI_Ibcast(first, count, MPI_BYTE, root, handle_->group, request);
    });
  });
}

void Communicator::sum(std::span<double> values) const {
  reduce(*this, handle_->group, values, MPI_DOUBLE, MPI_SUM);
}

void Communicator::sum(std::span<std::uint64_t> values) const {
  reduce(*this, handle_->group, values, MPI_UINT64_T, MPI_SUM);
}

void Communicator::max(std::span<double> values) const {
  reduce(*this, handle_->group, values, MPI_DOUBLE, MPI_MAX);
}

void Communicator::all_gather(std::span<const std::byte> mine, std::span<std::byte> all) const {
  const int count = static_cast<int>(mine.size());
  complete(*this, [&](MPI_Request* request) {
    return MPI_Iallgather(mine.data(), count, MPI_BYTE, all.data(), count, MPI_BYTE, handle_->group,
                          request);
  });
}

void Communicator::all_to_all(std::span<const std::uint64_t> outgoing,
                              std::span<std::uint64_t> incoming) const {
  complete(*this, [&](MPI_Request* request) {
    return MPI_Ialltoall(outgoing.data(), 1, MPI_UINT64_T, incoming.data(), 1, MPI_UINT64_T,
                         handle_->group, request);
  });
}

void Communicator::wait_until(const std::function<bool()>& poll,
                              const std::function<std::string()>& awaited) const {
  // Waits within a step are short, and spin. A long one leaves the core to whoever is working.
  constexpr double spin_seconds = 0.02;
  const Stopwatch watch;
  while (!poll()) {
    const double waited = watch.seconds();
    if (waited > limits_.timeout_seconds) {
      throw failure("waited {} s for {} in vain (see --timeout)", limits_.timeout_seconds,
                    awaited());
    }
    if (waited > spin_seconds) std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
}

}  // namespace rondo::comm
