// The objective `binary` predicts a label of 0 or 1 from one logit, with the logistic loss.
#pragma once

#include <cmath>

#include <fmt/compile.h>

#include "comm/collectives.hpp"
#include "kernels/logistic.hpp"
#include "nn/objectives/metrics/auc.hpp"
#include "nn/objectives/metrics/calibration.hpp"
#include "nn/objectives/metrics/group_auc.hpp"
#include "nn/objectives/objective.hpp"

namespace rondo::nn {

/// Tracks an approximate AUC over the whole run, and another over its latest steps.
class BinaryTrainingMetrics final : public Metrics {
 public:
  void add(const Outputs& outputs, const Labels& labels) override {
    auc_.add_step(flat(outputs.predictions), flat(labels.values));
  }
  void finish(const comm::Communicator& comm, Evaluation& result) override {
    result.scores = {{"auc", auc_.overall(comm)}, {"batch_auc", auc_.recent(comm)}};
    result.logged = {"auc", "batch_auc"};
    result.printed = {"auc"};
  }
  void save(const comm::Communicator& comm, io::ArraySink& sink,
            const std::string& prefix) const override {
    auc_.save(comm, sink, prefix + "auc/");
  }
  void load(const comm::Communicator& comm, io::ArraySource& source,
            const std::string& prefix) override {
    auc_.load(comm, source, prefix + "auc/");
  }

 private:
  RunningAuc auc_;
};

/// Computes the exact AUC and average precision, the calibration, and any AUC by group.
class BinaryMetrics final : public Metrics {
 public:
  void add(const Outputs& outputs, const Labels& labels) override {
    const std::span<const float> probabilities = flat(outputs.predictions);
    auc_.add(probabilities, flat(labels.values), labels.weights);
    calibration_.add(probabilities, flat(labels.values), labels.weights);
    if (labels.groups.empty()) return;
    by_group_.add(labels.groups, probabilities, flat(labels.values), labels.weights);
    has_groups_ = true;
  }

  void finish(const comm::Communicator& comm, Evaluation& result) override {
    ExactAuc::Result exact = std::move(auc_).finish(comm);
    const Calibration calibration = calibration_.finish(comm);
    const double rate = calibration.observed;
    result.scores = {{"auc", exact.auc},
                     {"average_precision", exact.average_precision},
                     {"predicted_rate", calibration.predicted},
                     {"observed_rate", rate},
                     {"calibration_ratio", calibration.ratio()},
                     {"expected_calibration_error", calibration.error}};
    result.metric = "auc";
    result.logged = result.printed = {"auc"};
    result.details = calibration.describe();
    result.diagnosis = {std::move(exact.roc), calibration.bins, {}};
    result.constant_loss = -rate * std::log(rate) - (1 - rate) * std::log1p(-rate);

    // A rank without examples cannot tell by itself whether there are groups.
    if (!comm::max(comm, has_groups_)) return;
    const GroupAuc::Result by_group = std::move(by_group_).finish(comm);
    result.scores["group_auc"] = by_group.auc;
    result.counts = {{"groups", by_group.groups}, {"scored_groups", by_group.scored_groups}};
  }

 private:
  ExactAuc auc_;
  CalibrationSums calibration_;
  GroupAuc by_group_;
  bool has_groups_ = false;
};

class Binary : public Objective {
 public:
  explicit Binary(const Target& /*target*/) {}

  void predict(MatrixView<const float> logits, MatrixView<float> predictions) const override {
    kernels::sigmoid(flat(logits), flat(predictions));
  }
  double logit_of(double mean_label) const override {
    return std::log(mean_label / (1 - mean_label));
  }
  std::string onnx_operator() const override { return "Sigmoid"; }

  double loss(const Outputs& outputs, const Labels& labels) const override {
    return kernels::logistic_loss(flat(outputs.logits), flat(labels.values), labels.weights);
  }
  void gradient(const Outputs& outputs, const Labels& labels, float scale,
                MatrixView<float> gradient) const override {
    kernels::logistic_loss_gradient(flat(outputs.predictions), flat(labels.values), scale,
                                    flat(gradient), labels.weights);
  }

  std::unique_ptr<Metrics> make_metrics(MetricsMode mode) const override {
    if (mode == MetricsMode::training) return std::make_unique<BinaryTrainingMetrics>();
    return std::make_unique<BinaryMetrics>();
  }

  /// Prints P(0) and P(1), with the shortest digits that read back as the same floats.
  void print(const Outputs& outputs, std::size_t example, std::string& line) const override {
    const float positive = outputs.predictions(example, 0);
    fmt::format_to(std::back_inserter(line), FMT_COMPILE("\t{}\t{}"), 1 - positive, positive);
  }
  void print_missing(std::string& line) const override { line += "\tnan\tnan"; }
};

inline const ObjectiveRegistration kBinary{objective_kind<Binary>("binary")};

}  // namespace rondo::nn
