// Connects a graph model and its batches to the training loop. A subclass adds the loss and the
// scores of what is predicted: labels (label_task.hpp) or links (links/link_task.hpp).
#pragma once

#include "gnn/train/batches.hpp"
#include "gnn/train/warm_start.hpp"

namespace rondo::gnn {

/// A run that holds examples out stores their number under this name among its fixed settings.
inline constexpr const char* kHeldOutSetting = "the held-out nodes";

class GraphTask : public train::Task {
 public:
  struct Parts {
    GraphModel& model;
    const Graph& graph;
    Batches& batches;
    bool may_validate = true;
    std::size_t held_out = 0;  ///< This many training examples were held out for validation.
    const WarmStart* start = nullptr;
  };

  nn::Network& network() override { return model_.network(); }
  std::vector<store::ShardedTable*> tables() override { return model_.embedding_tables(); }
  std::size_t steps_per_pass() const override { return parts_.batches.steps_per_pass(); }
  std::size_t load_batch(std::size_t step, PhaseTimer& timer) override;
  void prefetch_batch(std::size_t step, PhaseTimer& timer) override {
    parts_.batches.prefetch(step, timer);
  }
  void forward(const Random& noise) override { model_.forward_to_train(*batch_, noise); }
  std::span<const sync::RowGradients> row_gradients() override {
    return model_.embedding_gradients();
  }
  nn::Evaluation training_metrics() override;
  std::string validation_digest() const override;
  nn::Evaluation validate() override;
  const train::RootReader* start_file() const override {
    return parts_.start != nullptr ? &parts_.start->file() : nullptr;
  }
  std::size_t load_start(sync::Synchronizer& synchronizer) override;
  std::map<std::string, std::size_t> counts() override;
  train::Settings fixed_settings() const override;
  void save(io::ArraySink& sink) override;
  void load(io::ArraySource& source) override;

 protected:
  explicit GraphTask(const Parts& parts);

  virtual bool validates() const = 0;
  /// Collective. Returns the scores on the validation examples.
  virtual nn::Evaluation evaluate() = 0;
  /// Collective. Returns the scores of the last step.
  virtual nn::Evaluation metrics_of_step() = 0;

  const TrainingBatch& batch() const { return *batch_; }
  /// Returns an output's rows in the host's memory, and a matrix for their gradient.
  std::pair<MatrixView<const float>, MatrixView<float>> open_output(const Activation& output);
  /// Passes that gradient to the network.
  void close_output(Activation& output);

  GraphModel& model_;
  const Graph& graph_;

 private:
  /// Carries an output's rows to the host, and their gradient back.
  struct Transfer {
    explicit Transfer(kernels::Device& device) : rows(device), gradient(device) {}

    kernels::Mirror rows;
    kernels::Mirror gradient;
    Buffer<float> gradient_on_host;
  };

  /// Returns the disk counters of the training steps alone, without loading and validation.
  Storage::Counts disk_counts();

  Parts parts_;
  const TrainingBatch* batch_ = nullptr;
  kernels::Device& device_ = model_.network().device();
  std::map<std::size_t, Transfer> outputs_;  // The key is the node type.
  nn::Edges identity_{device_};
  Storage::Counts outside_steps_;
};

}  // namespace rondo::gnn
