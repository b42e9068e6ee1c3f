#include "nn/objectives/metrics/class_metrics.hpp"

#include <cmath>
#include <numeric>

#include "nn/objectives/metrics/auc.hpp"

namespace rondo::nn {
namespace {

double f1(double hits, double labels_and_predictions) {
  return labels_and_predictions > 0 ? 2 * hits / labels_and_predictions : 0;
}

double mean_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

/// Returns which of two classes counts as the positive one. Of 0 and 1, -1 and 1, false and true,
/// or no and yes, it is the latter. Otherwise it is the class with fewer examples.
std::size_t positive_class_of(const Target& target) {
  const std::map<std::string, std::string> opposites{
      {"0", "1"}, {"-1", "1"}, {"false", "true"}, {"no", "yes"}};
  for (std::size_t c = 0; c < 2; ++c) {
    const auto found = opposites.find(to_lower(target.classes[1 - c]));
    if (found != opposites.end() && found->second == to_lower(target.classes[c])) return c;
  }
  return !target.class_sizes.empty() && target.class_sizes[0] < target.class_sizes[1] ? 0 : 1;
}

class ClassMetrics final : public Metrics {
 public:
  ClassMetrics(const Target& target, bool is_multi_label, MetricsMode mode)
      : target_(target),
        is_multi_label_(is_multi_label),
        is_training_(mode == MetricsMode::training) {
    if (is_training_) return;
    if (!is_multi_label && classes_ == 2) {
      positive_class_ = positive_class_of(target);
    } else {
      binned_aucs_.emplace(classes_);
    }
  }

  void add(const Outputs& outputs, const Labels& labels) override {
    if (is_training_) std::ranges::fill(counts_, 0);
    std::vector<float> one_hot(classes_);
    for (std::size_t i = 0; i < labels.values.rows; ++i) {
      if (is_multi_label_) {
        add_example(outputs, i, {labels.values.row(i), classes_}, std::nullopt);
        continue;
      }
      const auto label = static_cast<std::size_t>(labels.values(i, 0));
      one_hot[label] = 1;
      add_example(outputs, i, one_hot, label);
      one_hot[label] = 0;
    }
  }

  void finish(const comm::Communicator& comm, Evaluation& result) override {
    if (result.examples == 0 && !is_training_) return;
    std::vector<std::uint64_t> counts = counts_;
    comm.sum(counts);
    ClassTotals totals{.is_multi_label = is_multi_label_};
    for (std::size_t c = 0; c < classes_; ++c) {
      const auto hits = static_cast<double>(counts[at(c, kHits)]);
      const auto denominator =
          static_cast<double>(counts[at(c, kActual)] + counts[at(c, kPredicted)]);
      totals.hits += hits;
      totals.labels_and_predictions += denominator;
      // As in scikit-learn, a class without labels or predictions counts only if examples may have
      // several labels.
      if (denominator > 0 || is_multi_label_) totals.f1s.push_back(f1(hits, denominator));
    }
    if (!is_training_) {
      find_flaws(counts, result);
      finish_aucs(comm, totals, result);
      result.diagnosis.class_tables = {tabulate(comm, counts)};
    }
    add_class_totals(totals, result);
  }

 private:
  /// For each class, it counts the examples that have it, that it is predicted for, and both.
  enum Count : std::uint8_t { kActual, kPredicted, kHits, kCounts };
  static std::size_t at(std::size_t c, Count count) { return kCounts * c + count; }

  /// An example with one label, for which another class was predicted. A graph has at most 65,536
  /// classes.
  struct Mistake {
    std::uint16_t actual;
    std::uint16_t predicted;
  };

  /// `flags` has a 0 or 1 for each class. `label` is the example's class, if it can have only one.
  void add_example(const Outputs& outputs, std::size_t example, std::span<const float> flags,
                   std::optional<std::size_t> label) {
    if (label) {
      ++counts_[at(*label, kActual)];
    } else {
      for (std::size_t c = 0; c < classes_; ++c) counts_[at(c, kActual)] += flags[c] > 0 ? 1 : 0;
    }
    for_each_predicted_class(outputs.logits, example, is_multi_label_, [&](std::size_t c) {
      ++counts_[at(c, kPredicted)];
      counts_[at(c, kHits)] += flags[c] > 0 ? 1 : 0;
      if (is_training_ || label.value_or(c) == c) return;
      mistakes_.push_back({static_cast<std::uint16_t>(*label), static_cast<std::uint16_t>(c)});
    });
    const std::span<const float> probabilities(outputs.predictions.row(example), classes_);
    if (binned_aucs_) binned_aucs_->add(probabilities, flags);
    if (positive_class_)
      exact_auc_.add(probabilities.subspan(*positive_class_, 1),
                     flags.subspan(*positive_class_, 1));
  }

  void find_flaws(std::span<const std::uint64_t> counts, Evaluation& result) const {
    const auto varies = [&](std::uint64_t count) { return count > 0 && count < result.examples; };
    bool labels_differ = false;
    bool predictions_differ = false;
    std::string predicted_for_all;
    double entropy = 0;
    for (std::size_t c = 0; c < classes_; ++c) {
      const std::uint64_t actual = counts[at(c, kActual)];
      const std::uint64_t predicted = counts[at(c, kPredicted)];
      result.has_unlearnt_class |= actual > 0 && predicted == 0;
      labels_differ |= varies(actual);
      const double share = static_cast<double>(actual) / static_cast<double>(result.examples);
      if (actual > 0) entropy -= share * std::log(share);
      predictions_differ |= varies(predicted);
      if (predicted == result.examples) predicted_for_all = target_.classes[c];
    }
    if (labels_differ && !is_multi_label_) result.constant_loss = entropy;
    if (predictions_differ || !labels_differ) return;
    result.flaw = fmt::format(
        "predicts {} for all {}",
        is_multi_label_ ? "the same labels" : "one class, " + quote(predicted_for_all) + ",",
        target_.examples);
  }

  /// Collective. Computes the AUCs, and for two classes also the average precision and the ROC
  /// curve.
  void finish_aucs(const comm::Communicator& comm, ClassTotals& totals, Evaluation& result) {
    totals.average_precisions = {std::numeric_limits<double>::quiet_NaN()};
    if (binned_aucs_) {
      totals.aucs = std::move(*binned_aucs_).finish(comm);
      std::erase_if(totals.aucs, [](double auc) { return std::isnan(auc); });
      return;
    }
    ExactAuc::Result exact = std::move(exact_auc_).finish(comm);
    if (std::isnan(exact.auc)) return;
    totals.aucs.assign(2, exact.auc);  // Either class has the same AUC against the other.
    totals.average_precisions = {exact.average_precision};
    result.names["positive_class"] = target_.classes[positive_class_.value()];
    result.diagnosis.roc = std::move(exact.roc);
  }

  /// Collective. Lists the most frequent classes, and which of them are mistaken for which.
  ClassTable tabulate(const comm::Communicator& comm, std::span<const std::uint64_t> counts) const {
    constexpr std::size_t most_listed = 20;
    std::vector<std::size_t> listed(classes_);
    std::iota(listed.begin(), listed.end(), 0);
    std::ranges::stable_sort(listed, std::greater(),
                             [&](std::size_t c) { return counts[at(c, kActual)]; });
    listed.resize(std::min(classes_, most_listed));
    std::ranges::sort(listed);

    ClassTable table{target_.name, classes_};
    // The classes that are not listed share the last row and column of the confusion matrix.
    std::vector<std::size_t> row_of(classes_, listed.size());
    for (const std::size_t c : listed) {
      row_of[c] = table.classes.size();
      table.classes.push_back({target_.classes[c], counts[at(c, kActual)],
                               counts[at(c, kPredicted)], counts[at(c, kHits)]});
    }
    if (is_multi_label_) return table;

    const std::size_t side = std::min(classes_, listed.size() + 1);
    std::vector<std::uint64_t> cells(side * side);
    for (const Mistake mistake : mistakes_)
      ++cells[row_of[mistake.actual] * side + row_of[mistake.predicted]];
    comm.sum(cells);
    for (std::size_t c = 0; c < classes_; ++c)
      cells[row_of[c] * side + row_of[c]] += counts[at(c, kHits)];
    for (std::size_t row = 0; row < side; ++row)
      table.confusion.emplace_back(cells.data() + row * side, cells.data() + (row + 1) * side);
    return table;
  }

  const Target& target_;
  std::size_t classes_ = target_.classes.size();
  bool is_multi_label_;
  bool is_training_;
  std::vector<std::uint64_t> counts_ = std::vector<std::uint64_t>(kCounts * classes_);

  // Only an evaluation uses the rest. Two classes get an exact AUC, and more get binned ones.
  std::vector<Mistake> mistakes_;
  std::optional<std::size_t> positive_class_;
  ExactAuc exact_auc_;
  std::optional<OneVsRestAucs> binned_aucs_;
};

}  // namespace

std::unique_ptr<Metrics> make_class_metrics(const Target& target, bool is_multi_label,
                                            MetricsMode mode) {
  return std::make_unique<ClassMetrics>(target, is_multi_label, mode);
}

void add_class_totals(const ClassTotals& more, Evaluation& result) {
  ClassTotals& all = result.class_totals ? *result.class_totals : result.class_totals.emplace();
  all.hits += more.hits;
  all.labels_and_predictions += more.labels_and_predictions;
  all.is_multi_label |= more.is_multi_label;
  std::ranges::copy(more.f1s, std::back_inserter(all.f1s));
  std::ranges::copy(more.aucs, std::back_inserter(all.aucs));
  std::ranges::copy(more.average_precisions, std::back_inserter(all.average_precisions));

  std::map<std::string, double>& scores = result.scores;
  scores = {{"micro_f1", f1(all.hits, all.labels_and_predictions)}, {"macro_f1", mean_of(all.f1s)}};
  if (!all.is_multi_label) scores["accuracy"] = all.hits / static_cast<double>(result.examples);
  const std::string hit_rate = all.is_multi_label ? "micro_f1" : "accuracy";
  result.logged = {hit_rate};
  if (all.average_precisions.empty()) return;  // These are the totals of a training step.

  result.logged = {all.is_multi_label ? "macro_f1" : "accuracy"};
  if (const double precision = mean_of(all.average_precisions); !std::isnan(precision)) {
    scores.insert({{"auc", mean_of(all.aucs)}, {"average_precision", precision}});
    result.logged.insert(result.logged.end(), {"auc", "average_precision"});
  }
  // If all examples have the same label, there is nothing to rank. The geometric mean of that
  // label's probability stands in, since the accuracy alone would tie from the first pass on.
  const double ranking = all.aucs.empty() ? std::exp(-result.loss) : mean_of(all.aucs);
  result.metric = "balanced_score";
  scores[result.metric] = (scores.at(hit_rate) + ranking) / 2;
  result.logged.insert(result.logged.end(),
                       {all.is_multi_label ? "micro_f1" : "macro_f1", result.metric});
  result.printed = {"accuracy", "macro_f1", "micro_f1", "auc", "average_precision"};
}

}  // namespace rondo::nn
