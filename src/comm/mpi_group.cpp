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

/// Returns whether the process is between `MPI_Init` and `MPI_Finalize`. It never throws, so a
/// destructor may ask.
bool is_mpi_running() {
  int has_started = 0;
  int has_ended = 0;
  MPI_Initialized(&has_started);
  MPI_Finalized(&has_ended);
  return has_started != 0 && has_ended == 0;
}

class MpiRequests final : public Requests {
 public:
  explicit MpiRequests(MPI_Comm handle) : handle_(handle) {}
  ~MpiRequests() override {
    for (Request& request : std::span(started_).subspan(finished_)) {
      const std::scoped_lock turn(mpi_mutex);
      if (request.is_receive) MPI_Cancel(&request.handle);
    }
  }

  void send(std::span<const std::byte> bytes, int to, int tag) override {
    start(MPI_Isend, bytes.data(), count_in(bytes), MPI_BYTE, to, tag);
  }
  void receive(std::span<std::byte> bytes, int from, int tag) override {
    start(MPI_Irecv, bytes.data(), count_in(bytes), MPI_BYTE, from, tag);
    started_.back().is_receive = true;
  }

  void barrier() override { start(MPI_Ibarrier); }
  void broadcast(std::span<std::byte> bytes, int root) override {
    start(MPI_Ibcast, bytes.data(), count_in(bytes), MPI_BYTE, root);
  }
  void all_reduce(Numbers values, ReduceOp op) override {
    // These follow the order of `Numbers` and of `ReduceOp`.
    const std::array types{MPI_FLOAT, MPI_DOUBLE, MPI_UINT64_T};
    const std::array ops{MPI_SUM, MPI_MAX, MPI_BOR};
    const auto reduce = [&](auto numbers) {
      start(MPI_Iallreduce, MPI_IN_PLACE, numbers.data(), count_in(numbers), types[values.index()],
            ops[static_cast<std::size_t>(op)]);
    };
    std::visit(reduce, values);
  }
  void all_gather(std::span<const std::byte> mine, std::span<std::byte> all) override {
    const int count = count_in(mine);
    start(MPI_Iallgather, mine.data(), count, MPI_BYTE, all.data(), count, MPI_BYTE);
  }
  void all_to_all(const std::uint64_t* outgoing, std::uint64_t* incoming) override {
    start(MPI_Ialltoall, outgoing, 1, MPI_UINT64_T, incoming, 1, MPI_UINT64_T);
  }

  bool poll() override {
    // Testing one request advances them all, so only the oldest unfinished one is tested.
    for (int is_complete = 0; finished_ < started_.size(); ++finished_) {
      call(MPI_Test, &started_[finished_].handle, &is_complete, MPI_STATUS_IGNORE);
      if (is_complete == 0) return false;
    }
    started_.clear();
    finished_ = 0;
    return true;
  }

 private:
  struct Request {
    MPI_Request handle;
    bool is_receive = false;
  };

  /// Calls a non-blocking MPI function, whose last parameters are a communicator and a request.
  template <class Function, class... Arguments>
  void start(Function function, Arguments... arguments) {
    started_.push_back({result_of<MPI_Request>(function, arguments..., handle_)});
  }

  MPI_Comm handle_;
  std::vector<Request> started_;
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

MpiGroup::~MpiGroup() {
  if (is_freed_ && std::uncaught_exceptions() == 0 && is_mpi_running()) MPI_Comm_free(&handle_);
}

std::shared_ptr<Group> MpiGroup::split(int colour, int order) {
  return std::make_shared<MpiGroup>(result_of<MPI_Comm>(MPI_Comm_split, handle_, colour, order),
                                    is_freed_);
}

std::shared_ptr<Group> MpiGroup::split_by_host() {
  return std::make_shared<MpiGroup>(
      result_of<MPI_Comm>(MPI_Comm_split_type, handle_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL),
      is_freed_);
}

void MpiGroup::blocking_sum(std::span<float> values) {
  call(MPI_Allreduce, MPI_IN_PLACE, values.data(), count_in(values), MPI_FLOAT, MPI_SUM, handle_);
}

std::unique_ptr<Requests> MpiGroup::make_requests() {
  return std::make_unique<MpiRequests>(handle_);
}

void MpiGroup::make_progress() {
  int ignored = 0;
  call(MPI_Iprobe, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_SELF, &ignored, MPI_STATUS_IGNORE);
}

// Unlike MPI_Comm_dup, a split does not run the callbacks that copy the attributes of `handle`.
MPI_Comm duplicate(MPI_Comm handle) { return result_of<MPI_Comm>(MPI_Comm_split, handle, 0, 0); }

Communicator borrow_communicator(MPI_Comm theirs, const Limits& limits) {
  if (!is_mpi_running()) throw bad_input("MPI has not been started, or has ended");
  if (theirs == MPI_COMM_NULL) throw bad_input("the communicator is MPI_COMM_NULL");
  if (result_of<int>(MPI_Comm_test_inter, theirs) != 0) {
    throw bad_input("the communicator is an intercommunicator");
  }
  // Duplicating blocks without a deadline, so first make sure that all ranks are here.
  Communicator(std::make_shared<MpiGroup>(theirs, false), limits).barrier();
  MPI_Comm ours = duplicate(theirs);
  call(MPI_Comm_set_errhandler, ours, MPI_ERRORS_RETURN);
  return {std::make_shared<MpiGroup>(ours, true), limits};
}

}  // namespace rondo::comm
