#include "gnn/train/graph_task.hpp"

#include <fmt/format.h>

namespace rondo::gnn {

GraphTask::GraphTask(GraphModel& model, const GraphFile& file, const Graph& graph, Batches& batches,
                     const Splits& splits)
    : model_(model),
      file_(file),
      graph_(graph),
      batches_(batches),
      splits_(splits),
      scores_(model.schema(), graph, file.name(), nn::MetricsMode::training),
      outside_steps_(model.storage().counts()) {
  if (splits.validates) validation_ = predicted_nodes(model, graph, Split::valid);
}

std::size_t GraphTask::load_batch(std::size_t step, PhaseTimer& timer) {
  batch_ = &batches_.load(step, timer);
  const NodeLists& targets = batch_->stages.back().targets;
  examples_.resize(targets.size());
  for (std::size_t type = 0; type < targets.size(); ++type)
    examples_[type].assign(targets[type].begin(), targets[type].end());
  return batch_->examples_in_step;
}

double GraphTask::compute_loss(float scale) {
  double loss = 0;
  for (Activation* output : model_.endpoints().logits) {
    if (output == nullptr) continue;
    const MatrixView<float> logits = logits_.to_host(output->value.rows().table).as<float>();
    Buffer<float>& storage = logit_gradients_.try_emplace(output->type, device_).first->second;
    const MatrixView<float> gradient = matrix_in(storage, logits.rows, logits.columns);
    kernels::write_on_host(device_, storage.span(), [&](std::span<float> values) {
      loss += scores_.add(output->type, examples_[output->type], logits,
                          {values.data(), logits.rows, logits.columns}, scale);
    });
    identity_.assign_identity(logits.rows);
    output->value.add_gradient(identity_, Tensor::of(gradient));
  }
  return loss;
}

nn::Evaluation GraphTask::training_metrics() {
  nn::Evaluation metrics = scores_.finish(model_.cluster().world);
  model_.storage().check_peak();
  metrics.details = model_.storage().describe(disk_counts());
  return metrics;
}

Storage::Counts GraphTask::disk_counts() {
  Storage::Counts counts = model_.storage().counts();
  for (auto& [key, count] : counts) count -= outside_steps_.at(key);
  return counts;
}

std::string GraphTask::validation_digest() const {
  // The digest includes the metric, since scores in different metrics cannot be compared either.
  return validation_.empty() ? "" : file_.digest() + " balanced_score";
}

nn::Evaluation GraphTask::validate() {
  const Storage::Counts before = disk_counts();
  nn::Evaluation result = evaluate(model_, graph_, file_.name(), validation_);
  for (const auto& [key, count] : disk_counts()) outside_steps_[key] += count - before.at(key);
  model_.storage().check_peak();
  return result;
}

std::map<std::string, std::size_t> GraphTask::counts() {
  Storage::Counts counts = disk_counts();
  counts["remote_feature_bytes"] = comm::sum(model_.cluster().world, batches_.remote_bytes());
  return counts;
}

void GraphTask::save(io::ArraySink& sink) {
  model_.save(sink);
  splits_.training.save(sink);
  batches_.save(sink);
}

void GraphTask::load(io::ArraySource& source) {
  model_.load_embeddings(source);
  batches_.restore(source);
}

train::Settings GraphTask::fixed_settings() const {
  train::Settings settings{{"the graph's digest", file_.digest()}};
  if (splits_.held_out > 0) settings[kHeldOutSetting] = std::to_string(splits_.held_out);
  return settings;
}

}  // namespace rondo::gnn
