// Connects a graph model and its batches to the training loop.
#pragma once

#include "gnn/train/batches.hpp"
#include "gnn/train/layerwise.hpp"
#include "gnn/train/training_nodes.hpp"

namespace rondo::gnn {

/// A run that holds nodes out stores their number under this name among its fixed settings.
inline constexpr const char* kHeldOutSetting = "the held-out nodes";

/// Gives the loop the batches, the loss and the checkpoint state for node classification.
class GraphTask final : public train::Task {
 public:
  /// Describes the graph's training and validation nodes.
  struct Splits {
    const TrainingNodes& training;
    bool validates = true;
    std::size_t held_out = 0;  ///< This many training nodes were held out for validation.
  };

  GraphTask(GraphModel& model, const GraphFile& file, const Graph& graph, Batches& batches,
            const Splits& splits);

  nn::Network& network() override { return model_.network(); }
  std::vector<store::ShardedTable*> tables() override { return model_.embedding_tables(); }
  std::size_t steps_per_pass() const override { return batches_.steps_per_pass(); }

  std::size_t load_batch(std::size_t step, PhaseTimer& timer) override;
  void prefetch_batch(std::size_t step, PhaseTimer& timer) override {
    batches_.prefetch(step, timer);
  }
  void forward(const Random& noise) override { model_.forward_to_train(*batch_, noise); }
  double compute_loss(float scale) override;
  std::span<const sync::RowGradients> row_gradients() override {
    return model_.embedding_gradients();
  }
  nn::Evaluation training_metrics() override;

  std::string validation_digest() const override;
  nn::Evaluation validate() override;

  std::map<std::string, std::size_t> counts() override;

  train::Settings fixed_settings() const override;
  void save(io::ArraySink& sink) override;
  void load(io::ArraySource& source) override;

 private:
  /// Returns the disk counters of the training steps alone, without loading and validation.
  Storage::Counts disk_counts();

  GraphModel& model_;
  const GraphFile& file_;
  const Graph& graph_;
  Batches& batches_;
  Splits splits_;
  NodeVectors validation_;  // It is empty if the run does not validate.
  Scores scores_;           // They cover the last step.
  const nn::GraphBatch* batch_ = nullptr;
  NodeVectors examples_;  // These are the batch's training nodes, by type.
  kernels::Device& device_ = model_.network().device();
  kernels::Mirror logits_{device_};
  std::map<std::size_t, Buffer<float>> logit_gradients_;  // The key is the node type.
  nn::Edges identity_{device_};
  Storage::Counts outside_steps_;
};

}  // namespace rondo::gnn
