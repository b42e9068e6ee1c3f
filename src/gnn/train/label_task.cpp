#include "gnn/train/label_task.hpp"

#include "gnn/train/layerwise.hpp"

namespace rondo::gnn {
namespace {

class LabelTask final : public GraphTask {
 public:
  LabelTask(const Parts& parts, TrainingNodes training, const options::Values& class_weights)
      : GraphTask(parts),
        training_(std::move(training)),
        scores_(model_.schema(), graph_, model_.storage().file().name(),
                nn::MetricsMode::training) {
    if (parts.may_validate) validation_ = predicted_nodes(model_, graph_, Split::valid);
    if (!class_weights.empty()) scores_.weight_classes(class_weights);
  }

  std::size_t load_batch(std::size_t step, PhaseTimer& timer) override {
    const std::size_t examples = GraphTask::load_batch(step, timer);
    const NodeLists& targets = batch().stages.back().targets;
    examples_.resize(targets.size());
    for (std::size_t type = 0; type < targets.size(); ++type)
      examples_[type].assign(targets[type].begin(), targets[type].end());
    return examples;
  }

  double compute_loss(float scale) override {
    double loss = 0;
    for (Activation* output : model_.endpoints().logits) {
      if (output == nullptr) continue;
      const auto [logits, gradient] = open_output(*output);
      loss += scores_.add(output->type, examples_[output->type], logits, gradient, scale);
      close_output(*output);
    }
    return loss;
  }

  void save(io::ArraySink& sink) override {
    GraphTask::save(sink);
    training_.save(sink);
  }

 private:
  bool validates() const override { return !validation_.empty(); }
  nn::Evaluation evaluate() override {
    return gnn::evaluate(model_, graph_, model_.storage().file().name(), validation_);
  }
  nn::Evaluation metrics_of_step() override { return scores_.finish(model_.cluster().world); }

  TrainingNodes training_;
  NodeVectors validation_;  // It is empty if the run does not validate.
  Scores scores_;           // They cover the last step.
  NodeVectors examples_;    // These are the batch's training nodes, by type.
};

}  // namespace

std::unique_ptr<GraphTask> make_label_task(const GraphTask::Parts& parts, TrainingNodes training,
                                           const options::Values& class_weights) {
  return std::make_unique<LabelTask>(parts, std::move(training), class_weights);
}

}  // namespace rondo::gnn
