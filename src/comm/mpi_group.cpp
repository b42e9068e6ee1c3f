#include "comm/mpi_group.hpp"

#include <array>
#include <exception>
#include <vector>

namespace rondo::comm {
namespace {

template <class T>
int count_in(std::span<T> values) {
  return static_cast<int>(values.size());
}

bool is_complete(MPI_Request& request) {
  int complete = 0;
  call(MPI_Test, &request, &complete, MPI_STATUS_IGNORE);
  return complete != 0;
}

/// Runs one non-blocking collective, whose last argument is its request, to its end.
template <class Function, class... Arguments>
void complete(const Communicator& caller, Function start, Arguments... arguments) {
  MPI_Request request = MPI_REQUEST_NULL;
  call(start, arguments..., &request);
  caller.wait_until([&] { return is_complete(request); });
}

template <class T>
void reduce(const Communicator& caller, MPI_Comm handle, std::span<T> values, MPI_Datatype type,
            MPI_Op operation) {
  for_each_chunk(values, caller.limits(), [&](std::span<T> piece) {
    complete(caller, MPI_Iallreduce, MPI_IN_PLACE, piece.data(), count_in(piece), type, operation,
             handle);
  });
}

class MpiRequests final : public Requests {
 public:
  explicit MpiRequests(MPI_Comm handle) : handle_(handle) {}
  ~MpiRequests() override {
    const std::scoped_lock turn(mpi_turn);
    for (Request& request : std::span(all_).subspan(finished_)) {
      if (request.is_receive) MPI_Cancel(&request.handle);
    }
  }

  void send(std::span<const std::byte> bytes, int to, int tag) override {
    call(MPI_Isend, bytes.data(), count_in(bytes), MPI_BYTE, to, tag, handle_, add(false));
  }
  void receive(std::span<std::byte> bytes, int from, int tag) override {
    call(MPI_Irecv, bytes.data(), count_in(bytes), MPI_BYTE, from, tag, handle_, add(true));
  }
  void sum(std::span<float> values) override {
    call(MPI_Iallreduce, MPI_IN_PLACE, values.data(), count_in(values), MPI_FLOAT, MPI_SUM, handle_,
         add(false));
  }

  bool poll() override {
    // Testing one request advances them all.
    while (finished_ < all_.size() && is_complete(all_[finished_].handle)) ++finished_;
    if (finished_ < all_.size()) return false;
    all_.clear();
    finished_ = 0;
    return true;
  }

 private:
  struct Request {
    MPI_Request handle;
    bool is_receive;
  };

  MPI_Request* add(bool is_receive) {
    return &all_.emplace_back(Request{MPI_REQUEST_NULL, is_receive}).handle;
  }

  MPI_Comm handle_;
  std::vector<Request> all_;
  std::size_t finished_ = 0;  // The requests before this index are complete.
};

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

MPI_Comm duplicate(MPI_Comm handle) {
  // Unlike MPI_Comm_dup, this does not run the callbacks that copy the attributes of `handle`.
  MPI_Comm copy = MPI_COMM_NULL;
  call(MPI_Comm_split, handle, 0, 0, &copy);
  return copy;
}

MpiGroup::MpiGroup(MPI_Comm handle, bool is_freed) : handle_(handle), is_freed_(is_freed) {}

MpiGroup::~MpiGroup() {
  if (is_freed_ && std::uncaught_exceptions() == 0 && is_mpi_running()) MPI_Comm_free(&handle_);
}

int MpiGroup::rank() const {
  int rank = 0;
  call(MPI_Comm_rank, handle_, &rank);
  return rank;
}

int MpiGroup::size() const {
  int size = 0;
  call(MPI_Comm_size, handle_, &size);
  return size;
}

std::shared_ptr<Group> MpiGroup::split(int colour, int order) {
  MPI_Comm part = MPI_COMM_NULL;
  call(MPI_Comm_split, handle_, colour, order, &part);
  return std::make_shared<MpiGroup>(part, is_freed_);
}

std::shared_ptr<Group> MpiGroup::split_by_host() {
  MPI_Comm part = MPI_COMM_NULL;
  call(MPI_Comm_split_type, handle_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &part);
  return std::make_shared<MpiGroup>(part, is_freed_);
}

void MpiGroup::barrier(const Communicator& caller) { complete(caller, MPI_Ibarrier, handle_); }

void MpiGroup::broadcast(const Communicator& caller, std::span<std::byte> bytes, int root) {
  for_each_chunk(bytes, caller.limits(), [&](std::span<std::byte> piece) {
    complete(caller, MPI_Ibcast, piece.data(), count_in(piece), MPI_BYTE, root, handle_);
  });
}

void MpiGroup::sum(const Communicator& caller, std::span<double> values) {
  reduce(caller, handle_, values, MPI_DOUBLE, MPI_SUM);
}

void MpiGroup::sum(const Communicator& caller, std::span<std::uint64_t> values) {
  reduce(caller, handle_, values, MPI_UINT64_T, MPI_SUM);
}

void MpiGroup::max(const Communicator& caller, std::span<double> values) {
  reduce(caller, handle_, values, MPI_DOUBLE, MPI_MAX);
}

void MpiGroup::bit_or(const Communicator& caller, std::span<std::uint64_t> words) {
  reduce(caller, handle_, words, MPI_UINT64_T, MPI_BOR);
}

void MpiGroup::all_gather(const Communicator& caller, std::span<const std::byte> mine,
                          std::span<std::byte> all) {
  complete(caller, MPI_Iallgather, mine.data(), count_in(mine), MPI_BYTE, all.data(),
           count_in(mine), MPI_BYTE, handle_);
}

void MpiGroup::all_to_all(const Communicator& caller, std::span<const std::uint64_t> outgoing,
                          std::span<std::uint64_t> incoming) {
  complete(caller, MPI_Ialltoall, outgoing.data(), 1, MPI_UINT64_T, incoming.data(), 1,
           MPI_UINT64_T, handle_);
}

void MpiGroup::blocking_sum(const Communicator& caller, std::span<float> values) {
  for_each_chunk(values, caller.limits(), [&](std::span<float> piece) {
    call(MPI_Allreduce, MPI_IN_PLACE, piece.data(), count_in(piece), MPI_FLOAT, MPI_SUM, handle_);
  });
}

std::unique_ptr<Requests> MpiGroup::make_requests() {
  return std::make_unique<MpiRequests>(handle_);
}

void MpiGroup::make_progress() {
  int ignored = 0;
  call(MPI_Iprobe, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_SELF, &ignored, MPI_STATUS_IGNORE);
}

}  // namespace rondo::comm
