// Streams, events and copies. Queued work runs only when the host waits for something.
// Work of two streams that no event orders runs in either order, by the toss of a coin.
#include <cstring>
#include <deque>
#include <numeric>
#include <vector>

#include <host_launcher.hpp>

#include "core/parallel.hpp"
#include "core/random.hpp"
#include "memory.hpp"
#include "settings.hpp"

/// The end of the first `count` items that were queued on a stream.
struct CUevent_st {
  CUstream_st* stream = nullptr;
  std::size_t count = 0;
  bool was_queried = false;
};

struct CUstream_st {
  /// An item either does work, or waits for an event.
  struct Item {
    std::function<void()> work;
    CUevent_st after;
  };

  CUevent_st end() { return {this, done + items.size()}; }

  std::deque<Item> items;
  std::size_t done = 0;
};

namespace rondo::host_launcher {
namespace {

/// Lists the streams in the order of their creation, so that the tosses repeat from run to run.
std::vector<CUstream_st*>& streams() {
  static auto& all = *new std::vector<CUstream_st*>;
  return all;
}

bool exists(CUstream_st* stream) { return std::ranges::count(streams(), stream) > 0; }

std::uint64_t draw() {
  static std::uint64_t draws = 0;
  return Random(0).bits(draws++);
}

bool is_complete(const CUevent_st& event) {
  return !exists(event.stream) || event.stream->done >= event.count;
}

void run_until(const CUevent_st& event) {
  if (is_complete(event)) return;
  CUstream_st& stream = *event.stream;
  // What the stream will wait for may also run before the items that come ahead of that wait.
  std::vector<CUevent_st> early;
  for (std::size_t i = 0; i < event.count - stream.done; ++i) {
    if (!stream.items[i].work && draw() % 2 == 0) early.push_back(stream.items[i].after);
  }
  for (const CUevent_st& other : early) run_until(other);
  for (; stream.done < event.count; ++stream.done) {
    const CUstream_st::Item item = std::move(stream.items.front());
    stream.items.pop_front();
    item.work ? item.work() : run_until(item.after);
  }
}

/// With the planted fault `hang`, a stream's thousandth item never ends.
bool is_stuck(const CUevent_st& event) { return event.count > 1000 && is_planted("hang"); }

void complete(const CUevent_st& event) {
  if (is_complete(event)) return;
  if (is_stuck(event)) fault("a call without a deadline waits for a GPU that is stuck");
  const OpenMemory open;
  for (CUstream_st* other : streams()) {
    if (other != event.stream && draw() % 2 == 0) run_until(other->end());
  }
  run_until(event);
}

}  // namespace

void enqueue(cudaStream_t stream, std::function<void()> work) {
  if (!exists(stream)) fault("work was queued on the default stream, or on none");
  stream->items.push_back({std::move(work), {}});
}

void synchronize(cudaStream_t stream) { complete(stream->end()); }

void synchronize_all() {
  for (CUstream_st* stream : streams()) synchronize(stream);
}

void run_shuffled(std::size_t count, const std::function<void(std::size_t)>& body) {
  // Steps of a size that has no factor in common with the count visit each index once.
  std::size_t step = draw() % count;
  while (std::gcd(step, count) != 1) ++step;
  const std::size_t first = draw() % count;
  parallel_for(count, 4096, [&](Range turns) {
    auto i = static_cast<std::size_t>((first + __uint128_t{turns.begin} * step) % count);
    for (std::size_t turn = turns.begin; turn < turns.end; ++turn) {
      body(i);
      i = i + step < count ? i + step : i + step - count;
    }
  });
}

}  // namespace rondo::host_launcher

using namespace rondo::host_launcher;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): CUDA's names are camel case.

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned /*flags*/,
                                         int /*priority*/) {
  streams().push_back(*stream = new CUstream_st);
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  synchronize(stream);
  std::erase(streams(), stream);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  synchronize(stream);
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = new CUevent_st;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  *event = stream->end();
  return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  if (is_complete(*event) || is_planted("no_host_wait")) return cudaSuccess;
  // The first answer is always no, so that a caller has to keep asking.
  if (!std::exchange(event->was_queried, true)) return cudaErrorNotReady;
  if (is_stuck(*event)) return cudaErrorNotReady;
  complete(*event);
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  // `Gpu::join` makes the main stream wait first, and then the one that brings the next batch.
  static std::size_t calls = 0;
  if (!is_planted(calls++ % 2 == 0 ? "no_wait_for_batch" : "no_wait_for_step"))
    stream->items.push_back({{}, *event});
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* target, const void* source, std::size_t bytes,
                            cudaMemcpyKind kind, cudaStream_t stream) {
  const bool is_upload = kind == cudaMemcpyHostToDevice;
  require_on_gpu(is_upload ? target : source, bytes, "one end of a copy");
  require_pinned(is_upload ? source : target, bytes);
  const auto copy = [=] { std::memcpy(target, source, bytes); };
  !is_upload&& is_planted("host_read") ? copy() : enqueue(stream, copy);
  return cudaSuccess;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
