#include "ctr/train/click_task.hpp"

#include <cmath>

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "ctr/train/scoring.hpp"

namespace rondo::ctr {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RowDistribution, first_step, group_rows)

namespace {

std::string identify(const RowCounts& counts) {
  return fmt::format("{} rows with digest {:016x}", counts.rows, counts.digest);
}

}  // namespace

RowCounts count_over_sites(const ClickLog& log, const comm::Sites& sites) {
  const std::vector<RowCounts> by_site = sites.gather(log.counts());
  RowCounts all;
  for (std::size_t site = 0; site < by_site.size(); ++site) {
    all += by_site[site];
    if (!log.is_at_all_sites() || identify(by_site[site]) == identify(by_site.front())) continue;
    throw bad_input(
        "{}: site {} has other rows under this name than site {}; if each has its own, pass "
        "--per-site-files",
        log.name(), sites.names[site], sites.names.front());
  }
  if (log.is_at_all_sites()) all = log.counts();
  if (all.has_one_class()) {
    throw bad_input("{}: every label is {}, so there is nothing to learn", log.name(),
                    all.clicks == 0 ? 0 : 1);
  }
  return all;
}

ClickTask::ClickTask(ClickModel& model, const ClickLog& training, const ClickLog* validation,
                     const OrderOptions& order, const comm::Sites& sites, const RunOrigin& origin,
                     const TokenDropout& token_dropout)
    : model_(model),
      training_(training),
      validation_(validation),
      origin_(origin),
      all_rows_(count_over_sites(training, sites)),
      share_(training.is_at_all_sites() ? sites.portion().fraction()
                                        : static_cast<double>(training.counts().rows) /
                                              static_cast<double>(all_rows_.rows)),
      skipped_rows_(training.is_at_all_sites() && sites.index > 0 ? 0 : training.counts().bad_rows),
      order_(order),
      token_dropout_(token_dropout),
      reader_(training, order, &sites) {
  if (validation == nullptr) return;
  const RowCounts& counts = validation->counts();
  if (counts.has_one_class()) {
    throw bad_input("{}: every label is {}, so there is no AUC to choose the best pass by",
                    validation->name(), counts.clicks == 0 ? 0 : 1);
  }
}

void ClickTask::read(std::size_t step, DeviceBatch& batch, PhaseTimer& timer) {
  timer.enter("read");
  batch.assign([&](Batch& rows) {
    reader_.read(step, rows);
    token_dropout_.apply(rows, model_.transform, step);
  });
}

void ClickTask::prefetch_batch(std::size_t step, PhaseTimer& timer) {
  DeviceBatch& batch = batches_.next();
  read(step, batch, timer);
  timer.enter("gather_rows");
  model_.table.prefetch(batch.ids());
  prefetched_step_ = step;
}

std::size_t ClickTask::load_batch(std::size_t step, PhaseTimer& timer) {
  const bool is_prefetched = std::exchange(prefetched_step_, std::nullopt) == step;
  DeviceBatch& batch = is_prefetched ? batches_.advance() : batches_.current();
  if (!is_prefetched) read(step, batch, timer);
  timer.enter("gather_rows");
  const std::span<const RowId> ids = batch.ids();
  examples_ = &batch.with_embeddings(is_prefetched ? model_.table.gather_prefetched(ids)
                                                   : model_.table.gather(ids));
  examples_->row_gradients =
      matrix_in(gradient_storage_, examples_->rows.rows, examples_->rows.columns);
  row_gradients_.gradients = examples_->row_gradients;
  return batch.on_host().examples_in_step;
}

double ClickTask::compute_loss(float scale) {
  const MatrixView<const float> logits = model_.network.logits();
  double loss = 0;
  kernels::write_on_host(
      device_, model_.network.output().gradient().floats(), [&](std::span<float> gradient) {
        loss = evaluator_.add(logits, labels_of(batches_.current().on_host()),
                              {gradient.data(), logits.rows, logits.columns}, scale);
      });
  return loss;
}

std::string ClickTask::validation_digest() const {
  if (validation_ == nullptr) return "";
  const RowCounts& counts = validation_->counts();
  return identify(counts) + (counts.columns_digest == 0
                                 ? ""
                                 : fmt::format(" and columns {:016x}", counts.columns_digest));
}

nn::Evaluation ClickTask::validate() {
  nn::Evaluation result = evaluate(model_, *validation_, {.batch_size = order_.batch_size});
  if (std::isnan(result.selection_score())) {
    throw bad_input(
        "{}: all rows of one label have weight 0, so there is no AUC to choose the best pass by",
        validation_->name());
  }
  return result;
}

train::Settings ClickTask::fixed_settings() const {
  const table::Transform& transform = model_.transform;
  return {{"the table's size (--sparse-feature-dim or --transform)",
           std::to_string(transform.table_rows())},
          {"the transform", fmt::format("{} ({})", transform.digest(), transform.describe())},
          {kHoldOutSetting, train::on_or_off(origin_.holds_rows_out)},
          {train::kTrainingData, identify(all_rows_)},
          {train::kTrainingData + std::string("'s order of columns"),
           all_rows_.columns_digest == 0
               ? "the schema's"
               : fmt::format("one with digest {:016x}", all_rows_.columns_digest)}};
}

void ClickTask::save(io::ArraySink& sink) {
  model_.spec.save(sink);
  model_.transform.save(sink);
  model_.table.save(sink);
  evaluator_.metrics().save(training_.world(), sink);
  sink.metadata()["training"]["divisions"] = reader_.history();
}

void ClickTask::load(io::ArraySource& source) {
  model_.table.load(source);
  evaluator_.metrics().load(training_.world(), source);
  source.visit_section("training", [&](const io::Json& json) {
    reader_.resume(json.at("step"), json.value("divisions", std::vector<RowDistribution>()));
  });
}

}  // namespace rondo::ctr
