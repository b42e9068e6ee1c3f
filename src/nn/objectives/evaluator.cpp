#include "nn/objectives/evaluator.hpp"

#include <cmath>
#include <numeric>

#include <nlohmann/json.hpp>

#include "comm/collectives.hpp"
#include "nn/objectives/metrics/class_metrics.hpp"

namespace rondo::nn {

std::string Evaluation::format(const std::vector<std::string>& keys) const {
  std::string text;
  for (const std::string& key : keys) {
    if (!scores.contains(key)) continue;
    // These two have the label's unit, and so may be of any size.
    const bool has_unit = key.ends_with("rmse") || key.ends_with("mae");
    text += has_unit ? fmt::format(" {}: {:.5g}", key, scores.at(key))
                     : fmt::format(" {}: {:.4f}", key, scores.at(key));
  }
  return text;
}

void Evaluation::add_to(io::Json& object) const {
  if (std::isfinite(loss)) object["loss"] = loss;
  for (const auto& [key, score] : scores) {
    if (std::isfinite(score) && (targets.empty() || key == metric)) object[key] = score;
  }
  for (const auto& [key, count] : counts) object[key] = count;
  for (const auto& [key, name] : names) object[key] = name;
  if (!flaw.empty()) object["flaw"] = flaw;
  diagnosis.add_to(object);
  for (const Evaluation& target : targets) {
    io::Json& own = object["targets"][target.target_name] = {{"examples", target.examples}};
    target.add_to(own);
  }
}

Outputs predict(const Objective& objective, MatrixView<const float> logits,
                Buffer<float>& storage) {
  const MatrixView<float> predictions = matrix_in(storage, logits.rows, logits.columns);
  objective.predict(logits, predictions);
  return {logits, predictions};
}

double Evaluator::add(MatrixView<const float> logits, const Labels& labels,
                      MatrixView<float> gradient, float scale) {
  const Outputs outputs = predict(objective_, logits, predictions_);
  metrics_->add(outputs, labels);
  if (gradient.rows > 0) objective_.gradient(outputs, labels, scale, gradient);
  const double loss = objective_.loss(outputs, labels);
  if (mode_ == MetricsMode::training) {
    examples_ = 0;
    weight_ = loss_ = 0;
  }
  examples_ += logits.rows;
  weight_ = labels.weights.empty()
                ? weight_ + static_cast<double>(logits.rows)
                : std::accumulate(labels.weights.begin(), labels.weights.end(), weight_);
  loss_ += loss;
  return loss;
}

double Evaluator::mean_loss(const comm::Communicator& comm) const {
  const double weight = comm::sum(comm, weight_);
  return comm::sum(comm, loss_) / weight;
}

Evaluation Evaluator::finish(const comm::Communicator& comm) {
  Evaluation result{comm::sum(comm, examples_), comm::sum(comm, weight_)};
  result.loss = comm::sum(comm, loss_) / result.weight;
  metrics_->finish(comm, result);
  return result;
}

Evaluation pool(std::vector<Evaluation> targets) {
  constexpr std::size_t most_class_tables = 8;
  const auto is_empty = [](const Evaluation& target) { return target.examples == 0; };
  // A site may get no example of a short batch.
  if (std::ranges::all_of(targets, is_empty)) return targets.at(0);
  std::erase_if(targets, is_empty);
  Evaluation all = std::move(targets.front());
  for (const Evaluation& target : std::span(targets).subspan(1)) {
    // std::lerp would drop a NaN in its first argument, and so hide a model that has diverged.
    const double weight = all.weight + target.weight;
    const auto mean = [&](double so_far, double added) {
      return (so_far * all.weight + added * target.weight) / weight;
    };
    all.examples += target.examples;
    all.loss = mean(all.loss, target.loss);
    all.constant_loss = mean(all.constant_loss, target.constant_loss);
    if (all.class_totals && target.class_totals) {
      add_class_totals(*target.class_totals, all);
    } else {
      for (auto& [key, score] : all.scores) score = mean(score, target.scores.at(key));
    }
    all.weight = weight;
    if (!target.flaw.empty()) all.flaw = target.flaw;
    all.has_unlearnt_class |= target.has_unlearnt_class;
    for (const ClassTable& table : target.diagnosis.class_tables) {
      if (all.diagnosis.class_tables.size() < most_class_tables)
        all.diagnosis.class_tables.push_back(table);
    }
    // A positive class and its ROC curve belong to a single target.
    all.names.clear();
    all.diagnosis.roc.clear();
  }
  return all;
}

}  // namespace rondo::nn
