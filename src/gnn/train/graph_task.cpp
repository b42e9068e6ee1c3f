#include "gnn/train/graph_task.hpp"

#include <fmt/format.h>

namespace rondo::gnn {

GraphTask::GraphTask(const Parts& parts)
    : model_(parts.model),
      graph_(parts.graph),
      parts_(parts),
      outside_steps_(model_.storage().counts()) {}

std::size_t GraphTask::load_batch(std::size_t step, PhaseTimer& timer) {
  batch_ = &parts_.batches.load(step, timer);
  return batch_->examples_in_step;
}

std::pair<MatrixView<const float>, MatrixView<float>> GraphTask::open_output(
    const Activation& output) {
  Transfer& transfer = outputs_.try_emplace(output.type, device_).first->second;
  const MatrixView<const float> rows = transfer.rows.to_host(output.value.rows().table).as<float>();
  return {rows, matrix_in(transfer.gradient_on_host, rows.rows, rows.columns)};
}

void GraphTask::close_output(Activation& output) {
  Transfer& transfer = outputs_.at(output.type);
  const Tensor gradient{transfer.gradient_on_host.data(), Precision::fp32,
                        output.value.rows().count, output.value.columns()};
  identity_.assign_identity(gradient.rows);
  output.value.add_gradient(identity_, transfer.gradient.to_device(gradient));
}

std::size_t GraphTask::load_start(sync::Synchronizer& synchronizer) {
  if (parts_.start != nullptr) parts_.start->load_into(model_, synchronizer);
  return 0;
}

nn::Evaluation GraphTask::training_metrics() {
  nn::Evaluation metrics = metrics_of_step();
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
  return validates() ? model_.storage().file().digest() + " balanced_score" : "";
}

nn::Evaluation GraphTask::validate() {
  const Storage::Counts before = disk_counts();
  nn::Evaluation result = evaluate();
  for (const auto& [key, count] : disk_counts()) outside_steps_[key] += count - before.at(key);
  model_.storage().check_peak();
  return result;
}

std::map<std::string, std::size_t> GraphTask::counts() {
  Storage::Counts counts = disk_counts();
  counts["remote_feature_bytes"] = comm::sum(model_.cluster().world, parts_.batches.remote_bytes());
  return counts;
}

void GraphTask::save(io::ArraySink& sink) {
  model_.save(sink);
  parts_.batches.save(sink);
}

void GraphTask::load(io::ArraySource& source) {
  model_.load_embeddings(source);
  parts_.batches.restore(source);
}

train::Settings GraphTask::fixed_settings() const {
  train::Settings settings{{"the graph's digest", model_.storage().file().digest()}};
  if (parts_.held_out > 0) settings[kHeldOutSetting] = std::to_string(parts_.held_out);
  if (parts_.start != nullptr)
    settings[train::kStartSetting] = train::identify(&parts_.start->file());
  return settings;
}

}  // namespace rondo::gnn
