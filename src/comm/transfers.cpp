#include "rondo/comm/transfers.hpp"

#include <chrono>
#include <thread>
#include <vector>

#include "mpi_handle.hpp"

namespace rondo::comm {
namespace {

Traffic sent_so_far;

}  // namespace

struct Transfers::Requests {
  struct Request {
    MPI_Request handle;
    bool is_receive;
  };

  MPI_Request* add(bool is_receive) {
    poller = {};
    return &all.emplace_back(Request{MPI_REQUEST_NULL, is_receive}).handle;
  }

  /// Testing one request advances them all.
  bool poll() {
    while (finished < all.size() && is_complete(all[finished].handle)) ++finished;
    return finished == all.size();
  }

  std::vector<Request> all;
  std::size_t finished = 0;  // All requests before this one are.
  std::jthread poller;
  std::exception_ptr pollers_error;
};

Transfers::Transfers(Communicator comm)
    : comm_(std::move(comm)), requests_(std::make_unique<Requests>()) {}

Transfers::Transfers(Transfers&&) noexcept = default;

Transfers::~Transfers() {
  if (!requests_) return;
  requests_->poller = {};
  const std::scoped_lock turn(mpi_turn);
  for (auto& request : std::span(requests_->all).subspan(requests_->finished)) {
    if (request.is_receive) MPI_Cancel(&request.handle);
  }
}

Traffic Transfers::sent() { return sent_so_far; }

void Transfers::send(std::span<const std::byte> bytes, int to, int tag) {
  for_each_chunk(bytes, comm_.limits(), [&](const std::byte* first, int count) {
    call(MPI_Isend, first, count, MPI_BYTE, to, tag, comm_.handle_->group, requests_->add(false));
    sent_so_far = sent_so_far + Traffic{1, static_cast<std::uint64_t>(count)};
  });
}

void Transfers::receive(std::span<std::byte> bytes, int from, int tag) {
  for_each_chunk(bytes, comm_.limits(), [&](std::byte* first, int count) {
    call(MPI_Irecv, first, count, MPI_BYTE, from, tag, comm_.handle_->group, requests_->add(true));
  });
}

void Transfers::sum(std::span<float> values) {
  for_each_chunk(values, comm_.limits(), [&](float* first, int count) {
    call(MPI_Iallreduce, MPI_IN_PLACE, first, count, MPI_FLOAT, MPI_SUM, comm_.handle_->group,
         requests_->add(false));
  });
}

bool Transfers::done() {
  requests_->poller = {};
  if (requests_->pollers_error) std::rethrow_exception(requests_->pollers_error);
  if (!requests_->poll()) return false;
  requests_->all.clear();
  requests_->finished = 0;
  return true;
}

void Transfers::continue_in_background() {
  if (done()) return;
  requests_->poller = std::jthread([requests = requests_.get()](const std::stop_token& recalled) {
    try {
      while (!recalled.stop_requested() && !requests->poll())
        std::this_thread::sleep_for(std::chrono::microseconds(100));
    } catch (const Error&) {
      requests->pollers_error = std::current_exception();
    }
  });
}

void Transfers::drain() noexcept {
  constexpr double patience_seconds = 10;
  try {
    comm_.with({std::uncaught_exceptions() > 0 ? patience_seconds : comm_.limits().timeout_seconds})
        .wait_until([&] { return done(); });
  } catch (const std::exception&) {
    // The job is failing already, or its next wait will say so.
  }
}

void Transfers::wait(const std::function<void()>& meanwhile) {
  comm_.wait_until([&] {
    if (meanwhile) meanwhile();
    return done();
  });
}

}  // namespace rondo::comm
