#include "ctr/train/click_task.hpp"

#include <cmath>

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/parallel.hpp"
#include "ctr/train/scoring.hpp"

namespace rondo::ctr {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RowDistribution, first_step, group_rows)

namespace {

std::string identify(const RowCounts& counts) {
  return fmt::format("{} rows with digest {:016x}", counts.rows, counts.digest);
}

/// Collective. Returns how many steps to prepare at once: one for each thread, unless their records
/// would take too much memory. All ranks must agree, so the rank with the fewest threads decides.
std::size_t steps_to_prepare(const ClickLog& log, const OrderOptions& order) {
  constexpr std::size_t most_record_bytes = 32U << 20U;
  const std::size_t step_bytes = ceil_div(order.batch_size, log.world().size()) * log.row_bytes();
  const std::size_t threads = std::ranges::min(comm::all_gather(log.world(), thread_count()));
  return std::clamp<std::size_t>(most_record_bytes / step_bytes, 1, threads);
}

}  // namespace

RowCounts count_over_sites(const ClickLog& log, const comm::Sites& sites) {
  const std::vector<RowCounts> by_site = sites.gather({"the training rows"}, log.counts());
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

ClickTask::ClickTask(ClickModel& model, const TrainingData& data, const OrderOptions& order,
                     const comm::Sites& sites, const WarmStart* start,
                     const TokenDropout& token_dropout)
    : model_(model),
      training_(data.training),
      validation_(data.validation ? &*data.validation : nullptr),
      holds_rows_out_(data.whole.has_value()),
      start_(start),
      all_rows_(count_over_sites(training_, sites)),
      share_(training_.is_at_all_sites() ? sites.portion().fraction()
                                         : static_cast<double>(training_.counts().rows) /
                                               static_cast<double>(all_rows_.rows)),
      skipped_rows_(training_.is_at_all_sites() && sites.index > 0 ? 0
                                                                   : training_.counts().bad_rows),
      order_(order),
      token_dropout_(token_dropout),
      reader_(training_, order, &sites),
      steps_ahead_(device_.is_cpu() ? steps_to_prepare(training_, order) : 1) {
  // A GPU still reads one batch while the next is prepared.
  while (batches_.size() < steps_ahead_ + (device_.is_cpu() ? 0 : 1))
    batches_.emplace_back(device_);
  if (start != nullptr && data.whole)
    refit_reader_.emplace(*data.whole, order, &sites, "the rows of the refit");
  if (validation_ == nullptr) return;
  const RowCounts& counts = validation_->counts();
  if (counts.has_one_class()) {
    throw bad_input("{}: every label is {}, so there is no AUC to choose the best pass by",
                    validation_->name(), counts.clicks == 0 ? 0 : 1);
  }
}

std::size_t ClickTask::load_start(sync::Synchronizer& synchronizer) {
  if (start_ == nullptr) return 0;
  const std::size_t updates = start_->load_into(model_, synchronizer);
  if (consolidation_) consolidation_->begin(*start_, all_rows_, reader_.steps_per_pass());
  return updates;
}

void ClickTask::prefetch_batch(std::size_t step, PhaseTimer& timer) {
  timer.enter("read");
  const std::size_t offset = refit_begin_.value_or(0);
  BatchReader& reader = current_reader();
  prepared_ = reader.load(step - offset, steps_ahead_).moved_by(offset);
  std::vector<std::span<const RowId>> ids(prepared_.size());
  // A few batches are better decoded one after another, each by all threads.
  const std::size_t grain = 2 * ids.size() < thread_count() ? ids.size() : 1;
  parallel_for(ids.size(), grain, [&](Range share) {
    for (std::size_t next = step + share.begin; next < step + share.end; ++next) {
      batch_of(next).assign([&](Batch& rows) {
        reader.decode(next - offset, rows);
        token_dropout_.apply(rows, model_.transform, next);
      });
      ids[next - step] = batch_of(next).ids();
    }
  });
  timer.enter("gather_rows");
  model_.table.prefetch_all(ids);
}

std::size_t ClickTask::load_batch(std::size_t step, PhaseTimer& timer) {
  if (prepared_.empty() || prepared_.begin != step) prefetch_batch(step, timer);
  ++prepared_.begin;
  DeviceBatch& batch = batch_of(step);
  batch_ = &batch.on_host();
  timer.enter("gather_rows");
  examples_ = &batch.with_embeddings(model_.table.gather_prefetched(batch.ids()));
  examples_->row_gradients =
      matrix_in(gradient_storage_, examples_->rows.rows, examples_->rows.columns);
  row_gradients_.gradients = examples_->row_gradients;
  const std::size_t examples = batch.on_host().examples_in_step;
  if (consolidation_) consolidation_->begin_step(step - refit_begin_.value_or(0), examples);
  return examples;
}

double ClickTask::loss_by(nn::TargetsEvaluator& evaluator, float scale) {
  const MatrixView<const float> logits = model_.network.logits();
  double loss = 0;
  kernels::write_on_host(
      device_, model_.network.output().gradient().floats(), [&](std::span<float> gradient) {
        loss = evaluator.add(logits, labels_of(*batch_),
                             {gradient.data(), logits.rows, logits.columns}, scale);
      });
  return loss;
}

sync::RowGradients ClickTask::rehearse(std::size_t step, PhaseTimer& timer) {
  const std::size_t examples = load_batch(step, timer);
  timer.enter("merge_sites");
  forward(Random(0).fork("rehearsal").fork(step));
  if (!rehearsal_evaluator_)
    rehearsal_evaluator_.emplace(model_.targets, nn::MetricsMode::training);
  loss_by(*rehearsal_evaluator_, 1 / static_cast<float>(examples));
  model_.network.backward([](std::size_t /*count*/) {});
  return row_gradients_;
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
  // The few rows that a small table holds out may all have the same quantity by chance.
  result.selects_by_loss =
      holds_rows_out_ && !validation_->counts().has_clicks && std::isnan(result.selection_score());
  if (std::isnan(result.selection_score())) {
    throw bad_input("{}: {} to choose the best pass by", validation_->name(),
                    validation_->counts().has_clicks
                        ? "all rows of one label have weight 0, so there is no AUC"
                        : "the labels are all alike, so there is no score");
  }
  return result;
}

train::Settings ClickTask::fixed_settings() const {
  const table::Transform& transform = model_.transform;
  return {{"the table's size (--sparse-feature-dim or --transform)",
           std::to_string(transform.table_rows())},
          {"the transform", fmt::format("{} ({})", transform.digest(), transform.describe())},
          {train::kStartSetting, train::identify(start_ != nullptr ? &start_->file() : nullptr)},
          {kHoldOutSetting, train::on_or_off(holds_rows_out_)},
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
  if (consolidation_) consolidation_->save(sink);
  evaluator_.save(training_.world(), sink);
  sink.metadata()["training"]["divisions"] = current_reader().history();
}

void ClickTask::load(io::ArraySource& source) {
  model_.table.load(source);
  if (consolidation_) consolidation_->load(source);
  evaluator_.load(training_.world(), source);
  source.visit_section("training", [&](const io::Json& json) {
    const std::size_t step = json.at("step");
    refit_begin_.reset();
    prepared_ = {};
    if (json.contains("refit") && step > json.at("refit").at(0))
      refit_begin_ = json.at("refit").at(0);
    if (json.contains("refit") && !refit_reader_)
      throw bad_input("{}: cannot resume: it plans a refit, but holds no rows out",
                      source.origin());
    current_reader().resume(step - refit_begin_.value_or(0),
                            json.value("divisions", std::vector<RowDistribution>()));
  });
}

}  // namespace rondo::ctr
