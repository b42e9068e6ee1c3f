// Keeps a running average of a model's weights and embeddings. The average is what a run validates
// and serves, since it is free of the noise of the last steps, while training goes on from the
// current weights.
//
// The method is polynomial-decay averaging (Shamir and Zhang, 2013): step t counts in proportion to
// t², so the average always covers about the last third of the run, however long that turns out to
// be. It samples only 32 steps each time the run doubles in length, so even a huge table costs
// little time. It does hold a second copy of the weights.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "train/task.hpp"

namespace rondo::train {

/// All member functions are collective within a site. The task and the synchronizer must outlive
/// the object.
class WeightAverage {
 public:
  /// Starts from the task's weights. If `is_on` is false, the object does nothing.
  WeightAverage(Task& task, sync::Synchronizer& synchronizer, bool is_on);

  /// Takes note of the weights after a step, which counts from 1.
  void add(std::size_t step);

  /// Calls `work` while the network and its tables hold the average.
  template <class Work>
  void apply_during(const Work& work) {
    exchange();
    work();
    exchange();
  }

  /// Writes the current weights. Call it within `apply_during`, where the task saves the average as
  /// its model.
  void save(io::ArraySink& sink);
  /// Reads what `save` has written. Call it after the task has loaded its model.
  void load(io::ArraySource& source);

 private:
  /// Swaps the weights of the network and its tables with this object's.
  void exchange();

  nn::Network& network_;
  sync::Synchronizer& synchronizer_;
  bool is_on_;
  kernels::Device& device_ = network_.device();
  Buffer<float> dense_{device_};
  std::vector<std::pair<store::ShardedTable*, std::unique_ptr<store::ShardedTable>>> tables_;
};

}  // namespace rondo::train
