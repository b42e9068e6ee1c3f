// Stands in for NCCL, by MPI, in a job whose ranks all join. A collective blocks until it is done,
// since a rank that left it queued could wait in MPI for one that is already inside it.
#include <cstring>
#include <set>
#include <vector>

#include <host_launcher.hpp>
#include <mpi.h>
#include <nccl.h>
#include <unistd.h>

#include "settings.hpp"

struct ncclComm {
  MPI_Comm ranks = MPI_COMM_NULL;
};

namespace {

using rondo::host_launcher::require_on_gpu;

/// A send or a receive in the open group.
struct Message {
  bool is_send;
  void* data;
  int count;
  int peer;
  MPI_Comm ranks;
  cudaStream_t stream;
};

std::vector<Message> group;
bool is_grouping = false;

ncclResult_t add_to_group(const Message& message, ncclDataType_t type) {
  // Outside a group, ranks that all send first would wait for each other.
  if (!is_grouping || type != ncclFloat32) return ncclInvalidUsage;
  require_on_gpu(message.data, sizeof(float) * message.count, "a message");
  group.push_back(message);
  return ncclSuccess;
}

void run_now(cudaStream_t stream, std::function<void()> work) {
  rondo::host_launcher::enqueue(stream, std::move(work));
  rondo::host_launcher::synchronize(stream);
}

/// MPI might move data after the GPU's memory is closed again, so it only gets copies.
void run_group() {
  std::vector<std::vector<float>> copies;
  std::vector<MPI_Request> requests(group.size());
  for (std::size_t i = 0; const Message& message : group) {
    const auto* const values = static_cast<const float*>(message.data);
    float* const copy = copies.emplace_back(values, values + message.count).data();
    message.is_send
        ? MPI_Isend(copy, message.count, MPI_FLOAT, message.peer, 0, message.ranks, &requests[i++])
        : MPI_Irecv(copy, message.count, MPI_FLOAT, message.peer, 0, message.ranks, &requests[i++]);
  }
  MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
  for (std::size_t i = 0; i < group.size(); ++i)
    std::ranges::copy(copies[i], static_cast<float*>(group[i].data));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): NCCL's names are camel case.

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  const int process = getpid();
  std::memcpy(id->internal, &process, sizeof process);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int ranks, ncclUniqueId id, int rank) {
  if (rondo::host_launcher::is_planted("no_route")) pause();
  int colour = 0;
  std::memcpy(&colour, id.internal, sizeof colour);
  *comm = new ncclComm;
  MPI_Comm_split(MPI_COMM_WORLD, colour, rank, &(*comm)->ranks);
  int size = 0;
  MPI_Comm_size((*comm)->ranks, &size);
  int gpu = 0;
  cudaGetDevice(&gpu);
  std::vector<int> gpus(size);
  MPI_Allgather(&gpu, 1, MPI_INT, gpus.data(), 1, MPI_INT, (*comm)->ranks);
  // NCCL refuses two ranks on one GPU.
  return size == ranks && std::ssize(std::set(gpus.begin(), gpus.end())) == size ? ncclSuccess
                                                                                 : ncclInvalidUsage;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  MPI_Barrier(comm->ranks);  // NCCL's abort, too, may wait for the other ranks of a machine.
  delete comm;
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t /*comm*/, ncclResult_t* result) {
  return *result = ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t /*result*/) {
  return "the host launcher refused the call";
}

ncclResult_t ncclAllReduce(const void* source, void* target, std::size_t count, ncclDataType_t type,
                           ncclRedOp_t operation, ncclComm_t comm, cudaStream_t stream) {
  if (type != ncclFloat32 || operation != ncclSum) return ncclInvalidArgument;
  require_on_gpu(source, sizeof(float) * count, "an all-reduce's input");
  require_on_gpu(target, sizeof(float) * count, "an all-reduce's output");
  run_now(stream, [=] {
    std::vector<float> values(static_cast<const float*>(source),
                              static_cast<const float*>(source) + count);
    MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(count), MPI_FLOAT, MPI_SUM,
                  comm->ranks);
    std::ranges::copy(values, static_cast<float*>(target));
  });
  return ncclSuccess;
}

ncclResult_t ncclGroupStart() {
  is_grouping = true;
  return ncclSuccess;
}

ncclResult_t ncclSend(const void* source, std::size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return add_to_group(
      {true, const_cast<void*>(source), static_cast<int>(count), peer, comm->ranks, stream}, type);
}

ncclResult_t ncclRecv(void* target, std::size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return add_to_group({false, target, static_cast<int>(count), peer, comm->ranks, stream}, type);
}

ncclResult_t ncclGroupEnd() {
  if (!group.empty()) run_now(group.front().stream, run_group);
  group.clear();
  is_grouping = false;
  return ncclSuccess;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
