// NCCL's calls that connect or disconnect block without a deadline. They run on a thread of their
// own here, which is left behind if it takes too long.
#include "kernels/cuda/nccl.hpp"

#include <bit>
#include <chrono>
#include <future>
#include <thread>
#include <utility>

#include <nccl.h>

#include "core/error.hpp"
#include "kernels/cuda/stream.hpp"

namespace rondo::cuda {
namespace {

constexpr const char* kAdvice =
    "NCCL_DEBUG=WARN shows more, NCCL_SOCKET_IFNAME chooses its network, and --all-reduce ring "
    "does "
    "without it";

void check_nccl(ncclResult_t result, const char* action) {
  if (result != ncclSuccess)
    throw failure("NCCL failed to {}: {}; {}", action, ncclGetErrorString(result), kAdvice);
}

/// Starts `work` on a detached thread that has the caller's GPU. It must own all that it uses.
template <class Work>
auto start_detached(Work work) {
  int gpu = 0;
  check(cudaGetDevice(&gpu), "name itself");
  std::packaged_task<std::invoke_result_t<Work>()> task([=] {
    check(cudaSetDevice(gpu), "serve another thread");
    return work();
  });
  auto result = task.get_future();
  std::thread(std::move(task)).detach();
  return result;
}

template <class T>
bool is_ready_within(const std::future<T>& result, double seconds) {
  return result.wait_for(std::chrono::duration<double>(seconds)) == std::future_status::ready;
}

/// Collective. Returns a communicator whose connections all exist. NCCL makes each on its first
/// use, so this sends one value along every one of them.
ncclComm_t connect_all(const ncclUniqueId& id, int rank, int ranks, cudaStream_t stream) {
  constexpr const char* action = "connect the ranks";
  ncclComm_t comm = nullptr;
  check_nccl(ncclCommInitRank(&comm, ranks, id, rank), action);
  void* memory = nullptr;
  check(cudaMalloc(&memory, sizeof(float) * (ranks + 1)), action);
  auto* const values = static_cast<float*>(memory);
  check_nccl(ncclAllReduce(values, values, 1, ncclFloat32, ncclSum, comm, stream), action);
  check_nccl(ncclGroupStart(), action);
  for (int peer = 0; peer < ranks; ++peer) {
    check_nccl(ncclSend(values + ranks, 1, ncclFloat32, peer, comm, stream), action);
    check_nccl(ncclRecv(values + peer, 1, ncclFloat32, peer, comm, stream), action);
  }
  check_nccl(ncclGroupEnd(), action);
  check(cudaStreamSynchronize(stream), action);
  check(cudaFree(memory), action);
  return comm;
}

class Communicator final : public NcclGroup {
 public:
  Communicator(ncclComm_t comm, cudaStream_t stream) : comm_(comm), stream_(stream) {}
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator() override { disconnect(std::uncaught_exceptions() > 0 ? kSecondsAfterError : 60); }

  void all_reduce(std::span<float> values) override {
    check_nccl(ncclAllReduce(values.data(), values.data(), values.size(), ncclFloat32, ncclSum,
                             comm_, stream_),
               "sum the gradients");
  }

  void all_to_all(std::span<const std::span<const float>> outgoing,
                  std::span<const std::span<float>> incoming) override {
    constexpr const char* action = "exchange embeddings";
    check_nccl(ncclGroupStart(), action);
    for (int rank = 0; rank < std::ssize(outgoing); ++rank) {
      if (const std::span<const float> sent = outgoing[rank]; !sent.empty())
        check_nccl(ncclSend(sent.data(), sent.size(), ncclFloat32, rank, comm_, stream_), action);
      if (const std::span<float> wanted = incoming[rank]; !wanted.empty())
        check_nccl(ncclRecv(wanted.data(), wanted.size(), ncclFloat32, rank, comm_, stream_),
                   action);
    }
    check_nccl(ncclGroupEnd(), action);
  }

  void check_health() override {
    ncclResult_t result = ncclSuccess;
    check_nccl(ncclCommGetAsyncError(comm_, &result), "report its state");
    check_nccl(result, "reach another rank");
  }

  void abort() noexcept override { disconnect(kSecondsAfterError); }

 private:
  /// Even an abort may wait for the machine's other ranks, which after an error may never come.
  void disconnect(double seconds) noexcept {
    if (comm_ == nullptr) return;
    try {
      is_ready_within(
          start_detached([comm = std::exchange(comm_, nullptr)] { ncclCommAbort(comm); }), seconds);
    } catch (const std::exception&) {
      // The GPU has failed, or no thread can start. The process's end then closes the connections.
    }
  }

  ncclComm_t comm_;
  cudaStream_t stream_;
};

}  // namespace

bool has_nccl() { return true; }

kernels::GpuGroup::Id make_nccl_id() {
  ncclUniqueId id{};
  check_nccl(ncclGetUniqueId(&id), "start");
  return std::bit_cast<kernels::GpuGroup::Id>(id);
}

std::unique_ptr<NcclGroup> connect_by_nccl(const kernels::GpuGroup::Id& id, int rank, int ranks,
                                           cudaStream_t stream, double timeout_seconds) {
  auto comm = start_detached(
      [=] { return connect_all(std::bit_cast<ncclUniqueId>(id), rank, ranks, stream); });
  if (!is_ready_within(comm, timeout_seconds))
    throw failure("NCCL has not connected the ranks after {:.0f} s; {}", timeout_seconds, kAdvice);
  return std::make_unique<Communicator>(comm.get(), stream);
}

}  // namespace rondo::cuda
