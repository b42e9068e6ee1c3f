// Connects a click model and its logs to the training loop.
#pragma once

#include <deque>

#include "ctr/data/batch_reader.hpp"
#include "ctr/train/click_model.hpp"
#include "ctr/train/consolidation.hpp"
#include "ctr/train/device_batch.hpp"
#include "ctr/train/token_dropout.hpp"
#include "ctr/train/training_data.hpp"
#include "train/task.hpp"

namespace rondo::ctr {

/// Collective. Returns the counts of the whole job's training rows. Throws if their labels are all
/// alike, or if the sites should have the same log but do not.
RowCounts count_over_sites(const ClickLog& log, const comm::Sites& sites);

/// Gives the loop the batches, the loss and the checkpoint state of a click model.
class ClickTask final : public train::Task {
 public:
  /// Collective. The model, the logs, the sites and the start must outlive the task. `start` may
  /// be null.
  ClickTask(ClickModel& model, const TrainingData& data, const OrderOptions& order,
            const comm::Sites& sites, const WarmStart* start,
            const TokenDropout& token_dropout = {});

  /// Collective. Holds the embeddings of a warm start to their first values, with this strength.
  void consolidate(double strength) { consolidation_.emplace(model_, strength); }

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
  double compute_loss(float scale) override { return loss_by(evaluator_, scale); }
  std::span<const sync::RowGradients> row_gradients() override { return {&row_gradients_, 1}; }
  bool differs_by_site() const override { return !training_.is_at_all_sites(); }
  sync::RowGradients rehearse(std::size_t step, PhaseTimer& timer) override;
  nn::Evaluation training_metrics() override { return evaluator_.finish(training_.world()); }

  std::string validation_digest() const override;
  nn::Evaluation validate() override;
  const train::RootReader* start_file() const override {
    return start_ != nullptr ? &start_->file() : nullptr;
  }
  std::size_t load_start(sync::Synchronizer& synchronizer) override;
  std::size_t steps_per_refit_pass() const override {
    return refit_reader_ ? refit_reader_->steps_per_pass() : 0;
  }
  void begin_refit(std::size_t step) override {
    refit_begin_ = step;
    prepared_ = {};
  }

  std::map<std::string, std::size_t> counts() override { return {{"skipped_rows", skipped_rows_}}; }

  train::Settings fixed_settings() const override;
  void save(io::ArraySink& sink) override;
  void load(io::ArraySource& source) override;

 private:
  /// Does the work of `compute_loss`, and adds the batch to the metrics of `evaluator`.
  double loss_by(nn::TargetsEvaluator& evaluator, float scale);
  BatchReader& current_reader() { return refit_begin_ ? refit_reader_.value() : reader_; }
  DeviceBatch& batch_of(std::size_t step) { return batches_[step % batches_.size()]; }

  ClickModel& model_;
  const ClickLog& training_;
  const ClickLog* validation_;
  bool holds_rows_out_;
  const WarmStart* start_;
  RowCounts all_rows_;  // These cover all sites.
  double share_;
  std::size_t skipped_rows_;
  OrderOptions order_;
  TokenDropout token_dropout_;
  std::optional<Consolidation> consolidation_;
  BatchReader reader_;
  std::optional<BatchReader> refit_reader_;  // It also reads the rows that are held out.
  std::optional<std::size_t> refit_begin_;   // It is set once that reader is in use.
  kernels::Device& device_ = model_.network.device();
  /// Reading and de-duplicating do not depend on the weights, and divide badly within one batch. So
  /// each thread prepares a whole batch, for up to this many steps at once.
  std::size_t steps_ahead_;
  std::deque<DeviceBatch> batches_;
  Range prepared_;                // These steps are ready in `batches_`, and their ids are routed.
  const Batch* batch_ = nullptr;  // It is the current step's batch, on the host.
  nn::Examples* examples_ = nullptr;  // This is the current batch with its embeddings.
  Buffer<float> gradient_storage_{device_};
  sync::RowGradients row_gradients_{&model_.table, {}};
  nn::TargetsEvaluator evaluator_{model_.targets, nn::MetricsMode::training};
  std::optional<nn::TargetsEvaluator> rehearsal_evaluator_;  // Nobody reads its metrics.
};

}  // namespace rondo::ctr
