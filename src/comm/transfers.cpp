#include "rondo/comm/transfers.hpp"

#include <vector>

#include <fmt/format.h>

#include "mpi_handle.hpp"

namespace rondo::comm {

struct Transfers::Requests {
  struct Peer {
    int rank;
    bool sends_to_us;
  };

  MPI_Request* add(Peer peer) {
    peers.push_back(peer);
    return &handles.emplace_back(MPI_REQUEST_NULL);
  }

  std::vector<MPI_Request> handles;
  std::vector<Peer> peers;
  std::size_t finished = 0;  // All requests before this one are.
};

Transfers::Transfers(Communicator comm)
    : comm_(std::move(comm)), requests_(std::make_unique<Requests>()) {}

Transfers::Transfers(Transfers&&) noexcept = default;

Transfers::~Transfers() {
  if (!requests_) return;
  for (std::size_t i = requests_->finished; i < requests_->handles.size(); ++i) {
    if (requests_->peers[i].sends_to_us) MPI_Cancel(&requests_->handles[i]);
  }
}

void Transfers::send(std::span<const std::byte> bytes, int to, int tag) {
  for_each_chunk(bytes, comm_.limits(), [&](const std::byte* first, int count) {
    MPI_Request* request = requests_->add({to, false});
    check(MPI_Isend(first, count, MPI_BYTE, to, tag, comm_.handle_->group, request));
  });
}

void Transfers::receive(std::span<std::byte> bytes, int from, int tag) {
  for_each_chunk(bytes, comm_.limits(), [&](std::byte* first, int count) {
    MPI_Request* request = requests_->add({from, true});
    check(MPI_Irecv(first, count, MPI_BYTE, from, tag, comm_.handle_->group, request));
  });
}

bool Transfers::done() {
  // Testing one request advances them all.
  for (std::size_t& i = requests_->finished; i < requests_->handles.size(); ++i) {
    int complete = 0;
    check(MPI_Test(&requests_->handles[i], &complete, MPI_STATUS_IGNORE));
    if (complete == 0) return false;
  }
  requests_->handles.clear();
  requests_->peers.clear();
  requests_->finished = 0;
  return true;
}

void Transfers::wait(const std::function<void()>& meanwhile) {
  const auto awaited = [&] {
    return fmt::format("rank {}", requests_->peers[requests_->finished].rank);
  };
  const auto poll = [&] {
    if (meanwhile) meanwhile();
    return done();
  };
  comm_.wait_until(poll, awaited);
}

}  // namespace rondo::comm
