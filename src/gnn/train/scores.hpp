// From logits to losses, predictions and metrics. A node with one label has a softmax over its
// classes. A node with several has a sigmoid for each, and its loss is their mean.
#pragma once

#include <algorithm>
#include <map>
#include <string>

#include "core/buffer.hpp"
#include "gnn/graph/graph.hpp"
#include "gnn/train/class_ranking.hpp"
#include "train/diagnosis.hpp"

namespace rondo::gnn {

void to_probabilities(const NodeType& type, MatrixView<const float> logits,
                      MatrixView<float> probabilities);

/// Calls `visit(class)` for each class that a node's logits predict.
template <class Visit>
void for_each_prediction(const NodeType& type, const float* logits, const Visit& visit) {
  const std::size_t classes = type.classes.size();
  if (!type.multi_label) return visit(std::max_element(logits, logits + classes) - logits);
  for (std::size_t c = 0; c < classes; ++c) {
    if (logits[c] > 0) visit(c);
  }
}

struct Metrics {
  std::size_t nodes = 0;
  double loss = 0;  ///< The mean.
  /// "micro_f1", "macro_f1" and, where no node has several labels, "accuracy". An evaluation of
  /// two classes also has "auc" and "average_precision".
  std::map<std::string, double> scores;
  /// Says so if the nodes of some type all get the same prediction, though their labels differ.
  std::string flaw;
  /// Whether some of the nodes have a class that the model predicts for none of them.
  bool has_unlearnt_class = false;

  // The next three are filled in only by an evaluation.

  /// The score that chooses the best pass: the mean of the `leading` score and of the classes' mean
  /// AUC. A rare class weighs as much in the latter as a common one, even before it is predicted
  /// for any node. The former tells passes apart once the ranking is nearly perfect.
  double balanced_score = 0;
  /// The class that "average_precision" and `roc` refer to, if one type with two classes is scored.
  std::string positive_class;
  std::vector<train::RocPoint> roc;

  /// The share of right predictions, which the lines of training steps show.
  std::string leading() const { return scores.contains("accuracy") ? "accuracy" : "micro_f1"; }
};

/// Compares predictions with a graph's labels. Each rank adds its own nodes.
class Scores {
 public:
  /// `model` has the logits' classes. Throws if the graph's labels are of another kind, or have a
  /// class that it lacks.
  Scores(const Schema& model, const Graph& graph, const std::string& graph_name);

  /// Starts afresh for a training step.
  void clear();
  /// Starts afresh for a validation or a test, which also ranks the nodes by their probabilities.
  void begin_evaluation();
  /// Adds nodes that have labels, and returns the sum of their losses.
  double add(std::size_t type, std::span<const NodeId> nodes, MatrixView<const float> logits);
  /// The gradient of `scale` times the sum that `add` has just returned.
  void differentiate(std::size_t type, MatrixView<const float> logits, float scale,
                     MatrixView<float> gradient) const;

  /// Collective. Over all ranks, with the classes of all types side by side. This ends an
  /// evaluation.
  Metrics finish(const comm::Communicator& comm);
  /// Collective. The most frequent classes of the first few types, and which are taken for which.
  train::Diagnosis diagnose(const comm::Communicator& comm) const;

 private:
  /// Each class has these counts.
  enum Count : std::uint8_t { kTrue, kPredicted, kHits, kCounts };

  /// A node with one label that was given another.
  struct Mistake {
    std::uint16_t actual;
    std::uint16_t predicted;
  };
  static_assert(kMaxClasses <= 1U << 16U);

  /// Collective. `counts` are those of the type's classes, over all ranks.
  train::ClassTable tabulate(const comm::Communicator& comm, std::size_t type,
                             std::span<const std::uint64_t> counts) const;
  /// Collective. Adds what an evaluation has beyond a training step.
  void finish_rankings(const comm::Communicator& comm, std::span<const std::uint64_t> nodes_by_type,
                       Metrics& metrics);
  /// `counts` are those of the type's classes, over all ranks.
  void find_flaws(std::size_t type, std::uint64_t nodes, std::span<const std::uint64_t> counts,
                  Metrics& metrics) const;
  void fetch_labels(std::size_t type, std::span<const NodeId> nodes);

  const Schema& model_;
  const Graph& graph_;
  std::vector<std::vector<std::uint32_t>> model_class_;  // By type, then by the graph's class.
  std::vector<std::size_t> first_class_;                 // By type, among all types' classes.
  std::vector<std::uint64_t> counts_;                    // By class; then the nodes, by type.
  std::vector<std::vector<Mistake>> mistakes_;           // By type.
  std::vector<std::size_t> positive_class_;              // By type.
  std::map<std::size_t, ClassRanking> rankings_;         // By type, during an evaluation.
  Buffer<float> probabilities_;
  double loss_ = 0;
  // The labels of the last `add`.
  std::vector<std::uint32_t> classes_;
  std::vector<float> flags_;
};

}  // namespace rondo::gnn
