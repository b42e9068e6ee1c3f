// How well a model's probabilities put the nodes of each class above the other nodes. Unlike
// accuracy and F1, this improves while a rare class is being learnt but is not yet predicted.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/buffer.hpp"
#include "gnn/graph/schema.hpp"
#include "train/auc.hpp"

namespace rondo::gnn {

/// Whether each node of the type has exactly one of two classes.
inline bool has_two_classes(const NodeType& type) {
  return !type.multi_label && type.classes.size() == 2;
}

/// Which of two classes counts as the positive one. Of 0 and 1, -1 and 1, false and true, or no and
/// yes, it is the latter. Otherwise it is the class with fewer nodes, which `sizes` counts.
std::size_t choose_positive_class(const NodeType& type, std::span<const std::size_t> sizes);

/// Collects the probabilities for the nodes of one type. Each rank adds its own nodes.
class ClassRanking {
 public:
  struct Result {
    /// The AUC of each class that some of the nodes have and some lack.
    std::vector<double> aucs;
    /// Only for two classes, and only if both have nodes.
    std::optional<train::ExactAuc::Result> exact;
  };

  /// `positive_class` matters only for a type with two classes.
  ClassRanking(const NodeType& type, std::size_t positive_class);

  /// Adds nodes by their rows of probabilities. Their labels are either in `classes`, with one
  /// entry for each node, or in `flags`, which has the shape of the probabilities.
  void add(MatrixView<const float> probabilities, std::span<const std::uint32_t> classes,
           std::span<const float> flags);
  /// Collective.
  Result finish(const comm::Communicator& comm) &&;

 private:
  std::size_t positive_class_;
  train::ExactAuc exact_;                       // For two classes.
  std::optional<train::OneVsRestAucs> binned_;  // For all other types.
};

}  // namespace rondo::gnn
