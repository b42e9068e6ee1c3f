// Keeps the labels of one node type as numbers, beside the `LabelCollector` that takes them for
// classes, and decides in the end which of the two they are.
#pragma once

#include "gnn/graph/import/graph_builder.hpp"

namespace rondo::gnn {

class QuantityLabels {
 public:
  /// `place` is called only for the first label that is no number.
  QuantityLabels(LabelKind kind, Place place) : kind_(kind), place_(std::move(place)) {}

  /// Adds the next node's label, which is NaN if it has none.
  void add(double value);
  /// Adds a label that is no number. Throws if the labels must be quantities.
  void add_text(std::string_view cell, std::string_view problem);

  /// Returns whether all labels so far are numbers, and the user has not said that they are
  /// classes.
  bool are_possible() const { return kind_ != LabelKind::classes && first_text_.empty(); }

  /// Returns whether the labels are quantities, and if so stores them in `nodes`. `column` is their
  /// name, or empty. Throws if they could be either, or are quantities but for a few mistakes.
  bool finish(NodeDraft& nodes, std::string_view column, const std::string& origin);

 private:
  bool are_quantities(std::string_view column, const std::string& origin) const;

  LabelKind kind_;
  Place place_;
  std::vector<float> values_;
  std::size_t texts_ = 0;
  std::string first_text_;  // The message for the first label that is no number.
};

}  // namespace rondo::gnn
