#include "rondo/comm/transfers.hpp"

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
    return &all.emplace_back(Request{MPI_REQUEST_NULL, is_receive}).handle;
  }

  std::vector<Request> all;
  std::size_t finished = 0;  // All requests before this one are.
};

Transfers::Transfers(Communicator comm)
    : comm_(std::move(comm)), requests_(std::make_unique<Requests>()) {}

Transfers::Transfers(Transfers&&) noexcept = default;

Transfers::~Transfers() {
  if (!requests_) return;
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
  // Testing one request advances them all.
  for (std::size_t& i = requests_->finished; i < requests_->all.size(); ++i) {
    if (!is_complete(requests_->all[i].handle)) return false;
  }
  requests_->all.clear();
  requests_->finished = 0;
  return true;
}

void Transfers::wait(const std::function<void()>& meanwhile) {
  comm_.wait_until([&] {
    if (meanwhile) meanwhile();
    return done();
  });
}

}  // namespace rondo::comm
