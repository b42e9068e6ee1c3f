#include "ctr/train/consolidation.hpp"

#include <cmath>

namespace rondo::ctr {
namespace {

constexpr const char* kEvidenceArray = "training/evidence/embedding";
/// Each run keeps this share of the evidence before it.
constexpr float kKeptEvidence = 0.95F;
/// A weight without any evidence is held by a wide Gaussian prior. The narrow one of a new model
/// would keep a token from learning in a day of few rows.
constexpr double kLeastPrecision = 3;

/// Returns how often the token of a row of the table has occurred, or 0 if that is not known.
double count_in(const table::Transform& transform, RowId row) {
  const std::vector<std::uint32_t>& counts = transform.record().token_counts;
  return counts.empty() ? 0 : counts[row];
}

/// Returns the evidence that one example gives a weight on average, for a start that has stored
/// none. A logit's squared gradient is about the variance of its label, which a standardised
/// quantity has brought to 1. Only a part of it reaches each weight.
double evidence_per_example(const RowCounts& rows) {
  constexpr double reaching_share = 0.25;
  const double rate = static_cast<double>(rows.clicks) / static_cast<double>(rows.rows);
  return reaching_share * (rows.has_clicks ? rate * (1 - rate) : 0.25);
}

}  // namespace

Consolidation::Consolidation(ClickModel& model, double strength)
    : model_(model),
      strength_(strength),
      anchors_(model.table.companion("")),
      strengths_(model.table.companion("")),
      evidence_(model.table.companion(kEvidenceArray)) {
  model.table.adjust_gradients_with([this](const store::OwnRows& gradients) {
    const MatrixView<float> pulled =
        matrix_in(pulled_, gradients.values.rows, gradients.values.columns);
    model_.network.device().pull_to_anchors(
        {model_.table.own_weights(), anchors_->own_weights(), strengths_->own_weights(),
         evidence_->own_weights(), evidence_scale_},
        gradients.slots, gradients.values, pulled);
    return pulled;
  });
}

void Consolidation::load_evidence(const WarmStart& start, const RowCounts& rows) {
  const table::RowOrigins& origins = start.origins();
  const bool is_stored = start.file().arrays().contains(kEvidenceArray);
  if (is_stored) evidence_->adopt(start.file(), origins.rows, {});
  evidence_->edit_weights([&](MatrixView<float> evidence) {
    for (std::uint32_t slot = 0; slot < evidence.rows; ++slot) {
      const RowId row = model_.table.id_in(slot);
      const auto estimate = static_cast<float>(evidence_per_example(rows) *
                                               count_in(start.transform(), origins.rows[row]));
      for (float& value : std::span(evidence.row(slot), evidence.columns))
        value = origins.is_new[row] ? 0 : kKeptEvidence * (is_stored ? value : estimate);
    }
  });
}

void Consolidation::begin(const WarmStart& start, const RowCounts& rows,
                          std::size_t steps_per_pass) {
  steps_per_pass_ = steps_per_pass;
  load_evidence(start, rows);
  kernels::Device& device = model_.network.device();
  device.convert(Tensor::of(model_.table.own_weights()), Tensor::of(anchors_->own_weights()));
  device.convert(Tensor::of(evidence_->own_weights()), Tensor::of(strengths_->own_weights()));
  const table::RowOrigins& origins = start.origins();
  strengths_->edit_weights([&](MatrixView<float> strengths) {
    for (std::uint32_t slot = 0; slot < strengths.rows; ++slot) {
      // Only a step that uses a row applies its penalty, so that counts for the other steps too.
      const RowId row = model_.table.id_in(slot);
      const double uses =
          count_in(model_.transform, row) -
          (origins.is_new[row] ? 0 : count_in(start.transform(), origins.rows[row]));
      const double share_of_steps =
          uses > 0 ? -std::expm1(-uses / static_cast<double>(steps_per_pass)) : 1;
      const double scale = 1 / (share_of_steps * static_cast<double>(rows.rows));
      for (float& value : std::span(strengths.row(slot), strengths.columns))
        value = static_cast<float>(scale * (kLeastPrecision + strength_ * value));
    }
  });
}

void Consolidation::begin_step(std::size_t step, std::size_t examples) {
  // A step's gradient is a mean over its examples, and the evidence needs their sum.
  evidence_scale_ = step < steps_per_pass_ ? static_cast<float>(examples * examples) : 0;
}

}  // namespace rondo::ctr
