// Samples a window of steps ahead, so that the stores on disk can plan their reads. The samples
// wait in a scratch file. Unless sampling needs messages to other hosts, a background thread
// samples the next window during training on the current one.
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

  /// Collective. Returns this rank's sample for a step, which is valid until the next call.
  const Sample& sample_of(std::size_t step, PhaseTimer& timer);

 private:
  /// Holds a window's samples in a scratch file, with the range of bytes of each step.
  struct Spooled {
    Range steps;
    io::Spool<std::byte> bytes;
    std::vector<Range> byte_ranges{};
    std::vector<BatchFacts> facts{};
  };

  /// Returns the window that contains a step. Every pass has the same windows, so validation never
  /// interrupts one.
  Range whole_window(std::size_t step) const;
  Spooled sample_from(std::size_t step);
  const Sample& restore(std::size_t step);
  void announce_gathers();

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
  // This comes last, so that its thread is joined before the other members are destroyed.
  std::future<Spooled> next_;
};

}  // namespace rondo::gnn
