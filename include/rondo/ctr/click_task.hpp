#pragma once

#include "rondo/ctr/batch_reader.hpp"
#include "rondo/ctr/click_model.hpp"
#include "rondo/train/auc.hpp"
#include "rondo/train/task.hpp"

namespace rondo::ctr {

/// Training a click model on a log, for the loop.
class ClickTask final : public train::Task {
 public:
  /// Collective. The model and the logs must outlive the task. `validation` may be null.
  ClickTask(ClickModel& model, const ClickLog& training, const ClickLog* validation,
            const OrderOptions& order);

  nn::Network& network() override { return model_.network(); }
  std::size_t steps_per_pass() const override { return reader_.steps_per_pass(); }

  std::size_t load_batch(std::size_t step, PhaseTimer& timer) override;
  double start_backward(float scale) override;
  std::span<const sync::RowGradients> row_gradients() override;
  std::string describe_metrics() override;

  std::string validation_digest() const override;
  train::Validation validate() override;

  std::map<std::string, std::size_t> counts() override {
    return {{"skipped_rows", training_.counts().bad_rows}};
  }

  train::Settings fixed_settings() const override;
  void save(io::ArraySink& sink) override;
  void load(io::ArraySource& source) override;

 private:
  ClickModel& model_;
  const ClickLog& training_;
  const ClickLog* validation_;
  OrderOptions order_;
  BatchReader reader_;
  Batch batch_;
  train::RunningAuc auc_;
};

}  // namespace rondo::ctr
