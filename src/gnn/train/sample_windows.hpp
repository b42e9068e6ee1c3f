// Samples a window of steps ahead, so that the stores on disk can plan their reads. The samples
// wait in a scratch file. Unless sampling takes messages, a thread samples the next window while
// this one trains.
#pragma once

#include <atomic>
#include <future>

#include "core/timer.hpp"
#include "gnn/sample/batch_sampler.hpp"
#include "gnn/train/graph_model.hpp"
#include "io/spool.hpp"

namespace rondo::gnn {

class SampleWindows {
 public:
  SampleWindows(GraphModel& model, const Graph& graph, BatchSampler sampler,
                const Workload& workload);
  ~SampleWindows() { is_cancelled_ = true; }

  /// Collective. The result is valid until the next call.
  const Sample& sample_of(std::size_t step, PhaseTimer& timer);

 private:
  struct Spooled {
    Range steps;
    io::Spool<std::byte> bytes;
    std::vector<Range> places{};
  };

  /// The window that holds a step. Each pass has the same ones, so that validation never falls into
  /// one.
  Range whole_window(std::size_t step) const;
  Spooled sample_from(std::size_t step);
  const Sample& restore(std::size_t step);
  void tell_stores();

  GraphModel& model_;
  const Graph& graph_;
  BatchSampler sampler_;
  std::size_t last_step_;
  bool repeats_;
  Sample drawn_;
  Sample restored_;
  Buffer<std::byte> restored_bytes_;
  Spooled current_;
  std::atomic<bool> is_cancelled_ = false;
  std::future<Spooled> next_;  // Last, so that it is waited for first.
};

}  // namespace rondo::gnn
