// Connects a click model and its logs to the training loop.
#pragma once

#include "core/double_buffer.hpp"
#include "ctr/data/batch_reader.hpp"
#include "ctr/train/click_model.hpp"
#include "ctr/train/device_batch.hpp"
#include "ctr/train/token_dropout.hpp"
#include "nn/objectives/evaluator.hpp"
#include "train/task.hpp"

namespace rondo::ctr {

/// The setting that says whether a run holds some of its training rows out, as "on" or "off".
inline constexpr const char* kHoldOutSetting = "holding rows out for validation";

/// Says where the initial weights and the validation rows of a run come from.
struct RunOrigin {
  bool is_warm_start = false;
  bool holds_rows_out = false;
};

/// Collective. Returns the counts of the whole job's training rows. Throws if their labels are all
/// alike, or if the sites should have the same log but do not.
RowCounts count_over_sites(const ClickLog& log, const comm::Sites& sites);

/// Gives the loop the batches, the loss and the checkpoint state of a click model.
class ClickTask final : public train::Task {
 public:
  /// Collective. The model and the logs must outlive the task. `validation` may be null.
  ClickTask(ClickModel& model, const ClickLog& training, const ClickLog* validation,
            const OrderOptions& order, const comm::Sites& sites, const RunOrigin& origin,
            const TokenDropout& token_dropout = {});

  /// Returns the fraction of the job's examples that this site trains on.
  double share() const { return share_; }

  nn::Network& network() override { return model_.network; }
  std::vector<store::ShardedTable*> tables() override { return {&model_.table}; }
  std::size_t steps_per_pass() const override { return reader_.steps_per_pass(); }

  void require_room_for_steps() const override {
    model_.require_room_for(training_, order_.batch_size, /*trains=*/true);
  }

  std::size_t load_batch(std::size_t step, PhaseTimer& timer) override;
  void prefetch_batch(std::size_t step, PhaseTimer& timer) override;
  void forward(const Random& noise) override { model_.network.forward_to_train(*examples_, noise); }
  double compute_loss(float scale) override;
  std::span<const sync::RowGradients> row_gradients() override { return {&row_gradients_, 1}; }
  nn::Evaluation training_metrics() override { return evaluator_.finish(training_.world()); }

  std::string validation_digest() const override;
  nn::Evaluation validate() override;
  bool is_warm_start() const override { return origin_.is_warm_start; }

  std::map<std::string, std::size_t> counts() override { return {{"skipped_rows", skipped_rows_}}; }

  train::Settings fixed_settings() const override;
  void save(io::ArraySink& sink) override;
  void load(io::ArraySource& source) override;

 private:
  /// Collective. Reads a step's rows, and brings them to the device.
  void read(std::size_t step, DeviceBatch& batch, PhaseTimer& timer);

  ClickModel& model_;
  const ClickLog& training_;
  const ClickLog* validation_;
  RunOrigin origin_;
  RowCounts all_rows_;  // These cover all sites.
  double share_;
  std::size_t skipped_rows_;
  OrderOptions order_;
  TokenDropout token_dropout_;
  BatchReader reader_;
  kernels::Device& device_ = model_.network.device();
  DoubleBuffer<DeviceBatch> batches_{device_};
  std::optional<std::size_t> prefetched_step_;
  nn::Examples* examples_ = nullptr;  // This is the current batch with its embeddings.
  Buffer<float> gradient_storage_{device_};
  sync::RowGradients row_gradients_{&model_.table, {}};
  nn::Evaluator evaluator_{*model_.objective, nn::MetricsMode::training};
};

}  // namespace rondo::ctr
