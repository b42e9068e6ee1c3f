#include "gnn/train/scores.hpp"

#include <cmath>
#include <numeric>

#include "comm/collectives.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "kernels/logistic.hpp"

namespace rondo::gnn {
namespace {

// A diagnosis has no more than these.
constexpr std::size_t kDiagnosedTypes = 8;
constexpr std::size_t kDiagnosedClasses = 20;

template <class T>
std::span<T> flat(MatrixView<T> matrix) {
  return {matrix.data, matrix.rows * matrix.columns};
}

std::vector<std::uint32_t> match_classes(const NodeType& model, const NodeType& given,
                                         const std::string& graph_name) {
  if (model.size_of(Split::train) == 0 || !given.has_labels()) return {};
  if (given.multi_label && !model.multi_label) {
    throw bad_input("{}: a node of type {} has several labels, but the model predicts one",
                    graph_name, quote(given.name));
  }
  std::map<std::string_view, std::uint32_t> numbers;
  for (const std::string& name : model.classes) numbers.emplace(name, numbers.size());
  std::vector<std::uint32_t> matches;
  for (const std::string& name : given.classes) {
    if (!numbers.contains(name)) {
      throw bad_input("{}: type {} has class {}, which the model does not know", graph_name,
                      quote(given.name), quote(name));
    }
    matches.push_back(numbers.at(name));
  }
  return matches;
}

/// Counts the graph's labelled nodes for each of a model's two classes.
std::vector<std::size_t> count_two_classes(const Labels& labels,
                                           std::span<const std::uint32_t> model_class) {
  std::vector<std::size_t> sizes(2);
  for (const std::uint32_t label : labels.classes) {
    if (label < model_class.size()) ++sizes[model_class[label]];
  }
  return sizes;
}

double mean_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / double(values.size());
}

}  // namespace

void to_probabilities(const NodeType& type, MatrixView<const float> logits,
                      MatrixView<float> probabilities) {
  if (!type.multi_label) return kernels::softmax(logits, probabilities);
  kernels::sigmoid(flat(logits), flat(probabilities));
}

Scores::Scores(const Schema& model, const Graph& graph, const std::string& graph_name)
    : model_(model), graph_(graph), first_class_{0}, mistakes_(model.types.size()) {
  for (std::size_t type = 0; type < model.types.size(); ++type) {
    model_class_.push_back(match_classes(model.types[type], graph.schema.types[type], graph_name));
    first_class_.push_back(first_class_.back() + model.types[type].classes.size());
    positive_class_.push_back(
        has_two_classes(model.types[type])
            ? choose_positive_class(model.types[type],
                                    count_two_classes(graph.labels[type], model_class_.back()))
            : 0);
  }
  clear();
}

void Scores::clear() {
  counts_.assign(kCounts * first_class_.back() + model_.types.size(), 0);
  for (std::vector<Mistake>& mistakes : mistakes_) mistakes.clear();
  rankings_.clear();
  loss_ = 0;
}

void Scores::begin_evaluation() {
  clear();
  for (std::size_t type = 0; type < model_.types.size(); ++type) {
    if (model_class_[type].empty()) continue;
    rankings_.try_emplace(type, model_.types[type], positive_class_[type]);
  }
}

void Scores::fetch_labels(std::size_t type, std::span<const NodeId> nodes) {
  const Labels& labels = graph_.labels[type];
  const std::vector<std::uint32_t>& model_class = model_class_[type];
  const std::size_t width = model_.types[type].classes.size();
  const bool is_multi_label = model_.types[type].multi_label;
  classes_.clear();
  flags_.assign(is_multi_label ? nodes.size() * width : 0, 0.0F);
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const auto add_label = [&](std::size_t in_graph) {
      const std::uint32_t label = model_class[in_graph];
      ++counts_[kCounts * (first_class_[type] + label) + kTrue];
      if (is_multi_label) flags_[i * width + label] = 1;
      if (!is_multi_label) classes_.push_back(label);
    };
    if (labels.flags.empty()) add_label(labels.classes[nodes[i]]);
    for (std::size_t c = 0; !labels.flags.empty() && c < model_class.size(); ++c) {
      if (labels.flags[nodes[i] * model_class.size() + c] == 1) add_label(c);
    }
  }
}

double Scores::add(std::size_t type, std::span<const NodeId> nodes,
                   MatrixView<const float> logits) {
  fetch_labels(type, nodes);
  const NodeType& kind = model_.types[type];
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for_each_prediction(kind, logits.row(i), [&](std::size_t label) {
      const bool is_hit =
          kind.multi_label ? flags_[i * logits.columns + label] == 1 : classes_[i] == label;
      ++counts_[kCounts * (first_class_[type] + label) + kPredicted];
      counts_[kCounts * (first_class_[type] + label) + kHits] += is_hit ? 1 : 0;
      if (is_hit || kind.multi_label) return;
      mistakes_[type].push_back(
          {static_cast<std::uint16_t>(classes_[i]), static_cast<std::uint16_t>(label)});
    });
  }
  counts_[kCounts * first_class_.back() + type] += nodes.size();
  if (const auto ranking = rankings_.find(type); ranking != rankings_.end()) {
    const MatrixView<float> probabilities = matrix_in(probabilities_, logits.rows, logits.columns);
    to_probabilities(kind, logits, probabilities);
    ranking->second.add(probabilities, classes_, flags_);
  }
  const double loss = kind.multi_label
                          ? kernels::logistic_loss(flat(logits), flags_) / double(logits.columns)
                          : kernels::softmax_loss(logits, classes_);
  loss_ += loss;
  return loss;
}

void Scores::differentiate(std::size_t type, MatrixView<const float> logits, float scale,
                           MatrixView<float> gradient) const {
  if (!model_.types[type].multi_label) {
    return kernels::softmax_loss_gradient(logits, classes_, scale, gradient);
  }
  kernels::sigmoid(flat(logits), flat(gradient));
  kernels::logistic_loss_gradient(flat(gradient), flags_, scale / float(logits.columns),
                                  flat(gradient));
}

Metrics Scores::finish(const comm::Communicator& comm) {
  std::vector<std::uint64_t> counts = counts_;
  comm.sum(counts);
  const auto f1 = [](double hits, double named) { return named > 0 ? 2 * hits / named : 0; };
  Metrics metrics;
  bool is_multi_label = false;
  double all_hits = 0;
  double all_named = 0;
  double sum_of_f1 = 0;
  double classes = 0;
  for (std::size_t type = 0; type < model_.types.size(); ++type) {
    const std::uint64_t nodes = counts[kCounts * first_class_.back() + type];
    if (nodes == 0) continue;
    metrics.nodes += nodes;
    find_flaws(type, nodes, std::span(counts).subspan(kCounts * first_class_[type]), metrics);
    is_multi_label |= model_.types[type].multi_label;
    for (std::size_t c = first_class_[type]; c < first_class_[type + 1]; ++c) {
      const auto hits = double(counts[kCounts * c + kHits]);
      const auto named = double(counts[kCounts * c + kTrue] + counts[kCounts * c + kPredicted]);
      all_hits += hits;
      all_named += named;
      sum_of_f1 += f1(hits, named);
      // As in scikit-learn, a class that is neither true nor predicted counts among several labels
      // only.
      classes += named > 0 || model_.types[type].multi_label ? 1 : 0;
    }
  }
  metrics.loss = comm::sum(comm, loss_) / double(metrics.nodes);
  metrics.scores = {{"micro_f1", f1(all_hits, all_named)}, {"macro_f1", sum_of_f1 / classes}};
  if (!is_multi_label) metrics.scores["accuracy"] = all_hits / double(metrics.nodes);
  if (!rankings_.empty()) {
    finish_rankings(comm, std::span(counts).subspan(kCounts * first_class_.back()), metrics);
  }
  return metrics;
}

void Scores::find_flaws(std::size_t type, std::uint64_t nodes,
                        std::span<const std::uint64_t> counts, Metrics& metrics) const {
  const NodeType& kind = model_.types[type];
  const auto is_all_or_none = [&](std::uint64_t count) { return count == 0 || count == nodes; };
  bool labels_differ = false;
  bool predictions_differ = false;
  std::string predicted_for_all;
  for (std::size_t c = 0; c < kind.classes.size(); ++c) {
    const std::uint64_t actual = counts[kCounts * c + kTrue];
    const std::uint64_t predicted = counts[kCounts * c + kPredicted];
    metrics.has_unlearnt_class |= actual > 0 && predicted == 0;
    labels_differ |= !is_all_or_none(actual);
    predictions_differ |= !is_all_or_none(predicted);
    if (predicted == nodes) predicted_for_all = kind.classes[c];
  }
  if (predictions_differ || !labels_differ) return;
  metrics.flaw = fmt::format(
      "predicts {} for all nodes{}",
      kind.multi_label ? "the same labels" : "one class, " + quote(predicted_for_all) + ",",
      model_.types.size() > 1 ? " of type " + quote(kind.name) : "");
}

void Scores::finish_rankings(const comm::Communicator& comm,
                             std::span<const std::uint64_t> nodes_by_type, Metrics& metrics) {
  std::erase_if(rankings_, [&](const auto& entry) { return nodes_by_type[entry.first] == 0; });
  std::vector<double> aucs;
  std::vector<double> average_precisions;
  for (auto& [type, ranking] : rankings_) {
    ClassRanking::Result result = std::move(ranking).finish(comm);
    aucs.insert(aucs.end(), result.aucs.begin(), result.aucs.end());
    if (!result.exact) continue;
    average_precisions.push_back(result.exact->average_precision);
    if (rankings_.size() > 1) continue;
    metrics.positive_class = model_.types[type].classes[positive_class_[type]];
    metrics.roc = std::move(result.exact->roc);
  }
  if (!rankings_.empty() && average_precisions.size() == rankings_.size()) {
    metrics.scores["auc"] = mean_of(aucs);
    metrics.scores["average_precision"] = mean_of(average_precisions);
  }
  // If all nodes have the same label, there is nothing to rank. The geometric mean of that label's
  // probability stands in, since accuracy alone would tie from the first pass on.
  const double ranking = aucs.empty() ? std::exp(-metrics.loss) : mean_of(aucs);
  metrics.balanced_score = (metrics.scores.at(metrics.leading()) + ranking) / 2;
  rankings_.clear();
}

train::Diagnosis Scores::diagnose(const comm::Communicator& comm) const {
  std::vector<std::uint64_t> counts = counts_;
  comm.sum(counts);
  std::vector<train::ClassTable> tables;
  for (std::size_t type = 0; type < model_.types.size() && tables.size() < kDiagnosedTypes;
       ++type) {
    if (counts[kCounts * first_class_.back() + type] == 0) continue;
    tables.push_back(tabulate(comm, type, std::span(counts).subspan(kCounts * first_class_[type])));
  }
  return {.class_tables = std::move(tables)};
}

train::ClassTable Scores::tabulate(const comm::Communicator& comm, std::size_t type,
                                   std::span<const std::uint64_t> counts) const {
  const NodeType& kind = model_.types[type];
  std::vector<std::size_t> listed(kind.classes.size());
  std::iota(listed.begin(), listed.end(), 0);
  std::ranges::stable_sort(listed, std::greater(),
                           [&](std::size_t c) { return counts[kCounts * c + kTrue]; });
  listed.resize(std::min(listed.size(), kDiagnosedClasses));
  std::ranges::sort(listed);

  train::ClassTable table{kind.name, kind.classes.size()};
  std::vector<std::size_t> place(kind.classes.size(), listed.size());
  for (const std::size_t c : listed) {
    place[c] = table.classes.size();
    table.classes.push_back({kind.classes[c], counts[kCounts * c + kTrue],
                             counts[kCounts * c + kPredicted], counts[kCounts * c + kHits]});
  }
  if (kind.multi_label) return table;

  const std::size_t side = std::min(kind.classes.size(), listed.size() + 1);
  std::vector<std::uint64_t> cells(side * side);
  for (const Mistake mistake : mistakes_[type]) {
    ++cells[place[mistake.actual] * side + place[mistake.predicted]];
  }
  comm.sum(cells);
  for (std::size_t c = 0; c < place.size(); ++c) {
    cells[place[c] * side + place[c]] += counts[kCounts * c + kHits];
  }
  for (std::size_t row = 0; row < side; ++row) {
    table.confusion.emplace_back(cells.data() + row * side, cells.data() + (row + 1) * side);
  }
  return table;
}

}  // namespace rondo::gnn
