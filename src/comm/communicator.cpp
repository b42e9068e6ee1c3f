#include "rondo/comm/communicator.hpp"

#include <array>
#include <chrono>
#include <thread>

#include "rondo/core/timeline.hpp"

#include "mpi_handle.hpp"

namespace rondo::comm {
namespace {

/// Runs one non-blocking collective, whose last argument is its request.
template <class Function, class... Arguments>
void complete(const Communicator& comm, Function start, Arguments... arguments) {
  MPI_Request request = MPI_REQUEST_NULL;
  call(start, arguments..., &request);
  comm.wait_until([&] { return is_complete(request); });
}

template <class T>
void reduce(const Communicator& comm, MPI_Comm group, std::span<T> values, MPI_Datatype type,
            MPI_Op operation) {
  for_each_chunk(values, comm.limits(), [&](T* first, int count) {
    complete(comm, MPI_Iallreduce, MPI_IN_PLACE, first, count, type, operation, group);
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

bool is_mpi_running() {
  int has_started = 0;
  int has_ended = 0;
  MPI_Initialized(&has_started);
  MPI_Finalized(&has_ended);
  return has_started != 0 && has_ended == 0;
}

Communicator::Handle::~Handle() {
  if (is_freed && std::uncaught_exceptions() == 0 && is_mpi_running()) MPI_Comm_free(&group);
}

Communicator::Communicator(std::shared_ptr<Handle> handle, const Limits& limits)
    : handle_(std::move(handle)), limits_(limits) {
  call(MPI_Comm_rank, handle_->group, &rank_);
  call(MPI_Comm_size, handle_->group, &size_);
}

Communicator Communicator::with(const Limits& limits) const { return {handle_, limits}; }

Communicator Communicator::split(int colour, int order) const {
  barrier();  // Splitting blocks without a deadline, so first see that everyone has come.
  auto part = std::make_shared<Handle>();
  call(MPI_Comm_split, handle_->group, colour, order, &part->group);
  part->is_freed = handle_->is_freed;
  return {part, limits_};
}

Communicator Communicator::split_by_host() const {
  barrier();
  auto part = std::make_shared<Handle>();
  call(MPI_Comm_split_type, handle_->group, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &part->group);
  part->is_freed = handle_->is_freed;
  return {part, limits_};
}

void Communicator::barrier() const { complete(*this, MPI_Ibarrier, handle_->group); }

void Communicator::broadcast(std::span<std::byte> bytes, int root) const {
  for_each_chunk(bytes, limits_, [&](std::byte* first, int count) {
    complete(*this, MPI_Ibcast, first, count, MPI_BYTE, root, handle_->group);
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

void Communicator::bit_or(std::span<std::uint64_t> words) const {
  reduce(*this, handle_->group, words, MPI_UINT64_T, MPI_BOR);
}

void Communicator::all_gather(std::span<const std::byte> mine, std::span<std::byte> all) const {
  const int count = static_cast<int>(mine.size());
  complete(*this, MPI_Iallgather, mine.data(), count, MPI_BYTE, all.data(), count, MPI_BYTE,
           handle_->group);
}

void Communicator::all_to_all(std::span<const std::uint64_t> outgoing,
                              std::span<std::uint64_t> incoming) const {
  complete(*this, MPI_Ialltoall, outgoing.data(), 1, MPI_UINT64_T, incoming.data(), 1, MPI_UINT64_T,
           handle_->group);
}

void Communicator::blocking_sum(std::span<float> values) const {
  for_each_chunk(values, limits_, [&](float* first, int count) {
    call(MPI_Allreduce, MPI_IN_PLACE, first, count, MPI_FLOAT, MPI_SUM, handle_->group);
  });
}

void Communicator::wait_until(const std::function<bool()>& poll) const {
  // A wait spins at first, then offers its core between polls, and at last sleeps between them.
  constexpr double spin_seconds = 20e-6;
  constexpr double awake_seconds = 0.02;
  if (poll()) return;
  timeline::Wait wait;
  while (!poll()) {
    const double waited = wait.tick();
    if (waited < spin_seconds) continue;
    if (waited > limits_.timeout_seconds) {
      throw Timeout(failure("waited {} s in phase {} (see --timeout)", limits_.timeout_seconds,
                            timeline::phase()));
    }
    // A poll of shared memory leaves MPI's queues standing, and another rank may wait for those.
    int ignored = 0;
    call(MPI_Iprobe, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_SELF, &ignored, MPI_STATUS_IGNORE);
    if (waited < awake_seconds) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
  }
}

}  // namespace rondo::comm
