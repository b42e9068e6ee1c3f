#include "nn/objectives/targets.hpp"

#include <cmath>

#include "comm/collectives.hpp"

namespace rondo::nn {
namespace {

/// Returns ln σ(z), in a form that cannot overflow.
double log_sigmoid(double z) { return std::min(z, 0.0) - std::log1p(std::exp(-std::abs(z))); }

/// Returns the logits of a funnel's predictions, from those that the network gives.
MatrixView<const float> join_funnel(MatrixView<const float> logits, Buffer<float>& storage) {
  const MatrixView<float> joint = matrix_in(storage, logits.rows, logits.columns);
  for (std::size_t i = 0; i < logits.rows; ++i) {
    double log_probability = 0;
    for (std::size_t t = 0; t < logits.columns; ++t) {
      log_probability += log_sigmoid(logits(i, t));
      joint(i, t) = static_cast<float>(log_probability - std::log(-std::expm1(log_probability)));
    }
  }
  return joint;
}

/// Turns the gradient of the joint logits into that of the network's, in place. Joint logit t has
/// the slope (1 - σ(z)) / (1 - its probability) in each logit z up to its own.
void join_funnel_backward(MatrixView<const float> logits, MatrixView<const float> joint,
                          MatrixView<float> gradient) {
  for (std::size_t i = 0; i < logits.rows; ++i) {
    double sum = 0;
    for (std::size_t t = logits.columns; t-- > 0;) {
      sum += gradient(i, t) * (1 + std::exp(double{joint(i, t)}));
      gradient(i, t) = static_cast<float>(sum / (1 + std::exp(double{logits(i, t)})));
    }
  }
}

/// Returns a label. In a funnel, a missing one that follows a 0 is known to be 0.
float label_of(const float* row, std::size_t target, bool is_funnel) {
  if (!is_funnel || !std::isnan(row[target])) return row[target];
  return std::find(row, row + target, 0.0F) != row + target ? 0 : row[target];
}

std::string array_prefix(std::size_t target) {
  return target == 0 ? "training/" : fmt::format("training/target{}/", target + 1);
}

/// Gives `all` the scores, the flaws and the constant loss that follow from its targets' results.
void summarize_targets(const Targets& targets, MetricsMode mode, Evaluation& all) {
  double score_sum = 0;
  double scored_weight = 0;
  all.constant_loss = 0;
  for (std::size_t t = 0; t < all.targets.size(); ++t) {
    const Evaluation& own = all.targets[t];
    const double weight = targets.entries()[t].weight;
    const auto list = [&](std::span<const std::string> keys, std::vector<std::string>& listed) {
      for (const std::string& key : keys) {
        if (!own.scores.contains(key)) continue;
        all.scores[listed.emplace_back(own.target_name + '/' + key)] = own.scores.at(key);
      }
    };
    list(own.logged, all.logged);
    list(own.printed, all.printed);
    if (!own.flaw.empty()) all.flaw = fmt::format("{} in {}", own.flaw, quote(own.target_name));
    if (own.weight > 0) all.constant_loss += weight * own.constant_loss * own.weight / all.weight;
    if (!own.scores.contains(own.metric) || std::isnan(own.selection_score())) continue;
    score_sum += weight * own.selection_score();
    scored_weight += weight;
  }
  // A target whose labels are all alike has no constant loss.
  if (std::isnan(all.constant_loss)) all.constant_loss = Evaluation().constant_loss;
  if (mode == MetricsMode::training) return;
  all.metric = all.printed.emplace_back(all.logged.emplace_back("mean_score"));
  all.scores[all.metric] = score_sum / scored_weight;
}

}  // namespace

void Targets::add(const Target& target, std::string_view objective, double weight) {
  std::unique_ptr<Objective> made = make_objective(objective, target);
  if (made->label_columns() != 1)
    throw bad_input("the objective {} does not take one label for each row", quote(objective));
  if (is_funnel_ && made->onnx_operator() != "Sigmoid") {
    throw bad_input("the targets of a funnel must be binary, but {} has the objective {}",
                    quote(target.name), objective);
  }
  const Range logits = Range{0, made->outputs()}.moved_by(entries_.empty() ? 0 : outputs());
  entries_.push_back({target.name, weight, std::move(made), logits});
}

std::vector<std::size_t> Targets::outputs_by_target() const {
  std::vector<std::size_t> outputs;
  outputs.reserve(entries_.size());
  for (const Entry& entry : entries_) outputs.push_back(entry.logits.size());
  return outputs;
}

MatrixView<const float> Targets::predict(MatrixView<const float> logits,
                                         Buffer<float>& storage) const {
  if (entries_.size() == 1)
    return nn::predict(*entries_.front().objective, logits, storage).predictions;
  const MatrixView<float> predictions = matrix_in(storage, logits.rows, logits.columns);
  for (std::size_t i = 0; i < logits.rows; ++i) {
    // One row of a target's columns is contiguous, as an objective needs it.
    for (const Entry& entry : entries_) {
      entry.objective->predict(logits.slice_rows({i, i + 1}).slice_columns(entry.logits),
                               predictions.slice_rows({i, i + 1}).slice_columns(entry.logits));
    }
    for (std::size_t t = 1; is_funnel_ && t < logits.columns; ++t)
      predictions(i, t) *= predictions(i, t - 1);
  }
  return predictions;
}

TargetsEvaluator::TargetsEvaluator(const Targets& targets, MetricsMode mode)
    : targets_(targets), mode_(mode) {
  for (const Targets::Entry& entry : targets.entries())
    evaluators_.emplace_back(*entry.objective, mode);
}

double TargetsEvaluator::add(MatrixView<const float> logits, const Labels& labels,
                             MatrixView<float> gradient, float scale) {
  if (evaluators_.size() == 1) return evaluators_.front().add(logits, labels, gradient, scale);
  const MatrixView<const float> joint =
      targets_.is_funnel() ? join_funnel(logits, joint_logits_) : logits;
  std::ranges::fill(flat(gradient), 0.0F);
  double loss = 0;
  for (std::size_t target = 0; target < evaluators_.size(); ++target)
    loss += add_target(target, joint, labels, gradient, scale);
  if (targets_.is_funnel() && gradient.rows > 0) join_funnel_backward(logits, joint, gradient);

  if (mode_ == MetricsMode::training) {
    examples_ = 0;
    weight_ = loss_ = 0;
  }
  examples_ += logits.rows;
  for (std::size_t i = 0; i < logits.rows; ++i) weight_ += labels.weight_of(i);
  loss_ += loss;
  return loss;
}

double TargetsEvaluator::add_target(std::size_t target, MatrixView<const float> logits,
                                    const Labels& labels, MatrixView<float> gradient, float scale) {
  const Targets::Entry& entry = targets_.entries()[target];
  rows_.clear();
  labels_.clear();
  weights_.clear();
  groups_.clear();
  for (std::size_t i = 0; i < logits.rows; ++i) {
    const float label = label_of(labels.values.row(i), target, targets_.is_funnel());
    if (std::isnan(label)) continue;
    rows_.push_back(i);
    labels_.push_back(label);
    if (!labels.weights.empty()) weights_.push_back(labels.weights[i]);
    if (!labels.groups.empty()) groups_.push_back(labels.groups[i]);
  }
  const std::size_t width = entry.logits.size();
  const MatrixView<float> own = matrix_in(own_logits_, rows_.size(), width);
  for (std::size_t i = 0; i < own.rows; ++i)
    std::copy_n(&logits(rows_[i], entry.logits.begin), width, own.row(i));

  const MatrixView<float> own_gradient =
      matrix_in(own_gradient_, gradient.rows > 0 ? own.rows : 0, width);
  const double loss =
      evaluators_[target].add(own, {{labels_.data(), own.rows, 1}, weights_, groups_}, own_gradient,
                              scale * static_cast<float>(entry.weight));
  for (std::size_t i = 0; i < own_gradient.rows; ++i)
    std::copy_n(own_gradient.row(i), width, &gradient(rows_[i], entry.logits.begin));
  return entry.weight * loss;
}

double TargetsEvaluator::mean_loss(const comm::Communicator& comm) const {
  if (evaluators_.size() == 1) return evaluators_.front().mean_loss(comm);
  const double weight = comm::sum(comm, weight_);
  return comm::sum(comm, loss_) / weight;
}

Evaluation TargetsEvaluator::finish(const comm::Communicator& comm) {
  if (evaluators_.size() == 1) return evaluators_.front().finish(comm);
  Evaluation all{comm::sum(comm, examples_), comm::sum(comm, weight_)};
  all.loss = mean_loss(comm);
  for (std::size_t target = 0; target < evaluators_.size(); ++target)
    all.targets.emplace_back(evaluators_[target].finish(comm)).target_name =
        targets_.entries()[target].name;
  summarize_targets(targets_, mode_, all);
  return all;
}

void TargetsEvaluator::save(const comm::Communicator& comm, io::ArraySink& sink) {
  for (std::size_t target = 0; target < evaluators_.size(); ++target)
    evaluators_[target].metrics().save(comm, sink, array_prefix(target));
}

void TargetsEvaluator::load(const comm::Communicator& comm, io::ArraySource& source) {
  for (std::size_t target = 0; target < evaluators_.size(); ++target)
    evaluators_[target].metrics().load(comm, source, array_prefix(target));
}

}  // namespace rondo::nn
