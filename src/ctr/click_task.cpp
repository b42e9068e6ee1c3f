#include "rondo/ctr/click_task.hpp"

#include <fmt/ranges.h>

#include "rondo/core/error.hpp"
#include "rondo/ctr/scoring.hpp"

namespace rondo::ctr {
namespace {

std::string identify(const ClickLog& log) {
  return fmt::format("{} rows with digest {:016x}", log.counts().rows, log.counts().digest);
}

}  // namespace

ClickTask::ClickTask(ClickModel& model, const ClickLog& training, const ClickLog* validation,
                     const OrderOptions& order)
    : model_(model),
      training_(training),
      validation_(validation),
      order_(order),
      reader_(training, model.transform(), order) {
  if (validation == nullptr) return;
  const RowCounts& counts = validation->counts();
  if (counts.has_one_class()) {
    throw bad_input("{}: every label is {}, so there is no AUC to choose the best pass by",
                    validation->name(), counts.clicks == 0 ? 0 : 1);
  }
}

std::size_t ClickTask::load_batch(std::size_t step, PhaseTimer& timer) {
  timer.enter("read");
  batch_ = reader_.read(step);
  timer.enter("gather_rows");
  model_.feed(batch_);
  return batch_.examples_in_step;
}

double ClickTask::start_backward(float scale) {
  nn::BinaryLoss& loss = model_.loss();
  auc_.add_step(loss.predict(), batch_.labels);
  loss.start_backward(batch_.labels, scale);
  return loss.sum(batch_.labels);
}

std::span<const sync::RowGradients> ClickTask::row_gradients() {
  return {&model_.row_gradients(), 1};
}

std::string ClickTask::describe_metrics() {
  const double overall = auc_.overall(training_.world());
  return fmt::format("auc: {:.4f}, batch_auc: {:.4f}", overall, auc_.recent(training_.world()));
}

std::string ClickTask::validation_digest() const {
  return validation_ != nullptr ? identify(*validation_) : "";
}

train::Validation ClickTask::validate() {
  const Evaluation result = evaluate(model_, *validation_, order_.batch_size, /*log_every=*/0);
  return {result.loss, "auc", result.auc};
}

train::Settings ClickTask::fixed_settings() const {
  const clicks::ModelSpec& spec = model_.spec();
  const clicks::Transform& transform = model_.transform();
  return {{"--model", spec.name},
          {"--embedding-size", std::to_string(spec.embedding_size)},
          {"--hidden", fmt::to_string(fmt::join(spec.hidden, ","))},
          {"--shuffle-window", order_.random ? std::to_string(order_.window_rows) : "off"},
          {"the table's size (--sparse-feature-dim or --transform)",
           std::to_string(transform.table_rows())},
          {"the transform", fmt::format("{} ({})", transform.digest(), transform.describe())},
          {"the training data", identify(training_)}};
}

void ClickTask::save(io::ArraySink& sink) {
  model_.spec().save(sink);
  model_.transform().save(sink);
  model_.table().save(sink);
  auc_.save(training_.world(), sink);
}

void ClickTask::load(io::ArraySource& source) {
  model_.table().load(source);
  auc_.load(training_.world(), source);
}

}  // namespace rondo::ctr
