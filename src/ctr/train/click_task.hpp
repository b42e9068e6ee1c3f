#pragma once

#include "ctr/data/batch_reader.hpp"
#include "ctr/train/click_model.hpp"
#include "nn/objectives/evaluator.hpp"
#include "train/task.hpp"

namespace rondo::ctr {

/// The setting that says whether a run holds some of its training rows out, as "on" or "off".
inline constexpr const char* kHoldOutSetting = "holding rows out for validation";

/// Where the weights and the rows of a run come from.
struct Provenance {
  bool is_warm_start = false;
  bool holds_rows_out = false;
};

/// Training a click model on a log, for the loop.
class ClickTask final : public train::Task {
 public:
  /// Collective. The model and the logs must outlive the task. `validation` may be null.
  ClickTask(ClickModel& model, const ClickLog& training, const ClickLog* validation,
            const OrderOptions& order, const comm::Sites& sites, const Provenance& provenance);

  /// This site's, of the examples.
  double share() const { return share_; }

  nn::Network& network() override { return model_.network; }
  std::vector<store::ShardedTable*> tables() override { return {&model_.table}; }
  std::size_t steps_per_pass() const override { return reader_.steps_per_pass(); }

  std::size_t load_batch(std::size_t step, PhaseTimer& timer) override;
  double forward(const Random& noise, float scale) override;
  std::span<const sync::RowGradients> row_gradients() override { return {&row_gradients_, 1}; }
  nn::Evaluation training_metrics() override { return evaluator_.finish(training_.world()); }

  std::string validation_digest() const override;
  nn::Evaluation validate() override;
  bool is_warm_start() const override { return provenance_.is_warm_start; }

  std::map<std::string, std::size_t> counts() override { return {{"skipped_rows", skipped_rows_}}; }

  train::Settings fixed_settings() const override;
  void save(io::ArraySink& sink) override;
  void load(io::ArraySource& source) override;

 private:
  ClickModel& model_;
  const ClickLog& training_;
  const ClickLog* validation_;
  Provenance provenance_;
  RowCounts all_rows_;  // Over all sites.
  double share_;
  std::size_t skipped_rows_;
  OrderOptions order_;
  BatchReader reader_;
  Batch batch_;
  nn::Examples examples_;  // The batch with its embeddings.
  Buffer<float> gradient_storage_;
  sync::RowGradients row_gradients_{&model_.table, {}};
  nn::Evaluator evaluator_{*model_.objective, nn::Stage::training};
};

}  // namespace rondo::ctr
