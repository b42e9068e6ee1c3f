// Turns the labels of one node type into classes or quantities. Labels are names, numbers, or a
// flag of 0 or 1 for each class. Classes are sorted, so their numbers do not depend on the order of
// the rows.
#pragma once

#include <span>

#include "gnn/graph/import/quantity_labels.hpp"
#include "io/numbers.hpp"

namespace rondo::gnn {

/// Takes labels node by node, all in the same form. Each `add` returns whether the node has a
/// label.
class LabelCollector {
 public:
  LabelCollector(Place place, LabelKind kind) : place_(std::move(place)), kind_(kind) {}

  /// Adds a node with one or several class names.
  bool add_names(std::span<const std::string_view> names);
  /// Adds a node with one label, which may be a name or the quantity `number`.
  bool add_cell(std::string_view cell, const io::Number& number);
  /// Adds a node with one number, or a 0 or 1 for each class. NaN means no label, and so does a
  /// negative class number.
  bool add_numbers(std::span<const double> values);
  bool add_none();

  /// Returns where a class name was first seen.
  const std::string& place_of(std::string_view name) const {
    return first_places_.at(names_.find(name).value());
  }

  /// Stores the classes and labels in `nodes`. `columns` are the names of the labels' columns, if
  /// they have any, and `origin` names them in a message.
  void finish(NodeDraft& nodes, const std::string& origin, std::vector<std::string> columns = {});

 private:
  bool add_no_class();
  bool add_classes(std::span<const std::string_view> names);
  /// Adds a name that may stand for a quantity, and then need not be remembered if there are many.
  bool add_number_as_class(std::string_view name);
  bool add_flags(std::span<const double> values);
  /// Fills in the classes, and returns the class of each of `names_`.
  std::vector<std::uint32_t> sort_names(NodeType& type) const;
  void finish_names(NodeDraft& nodes);
  void finish_flags(NodeDraft& nodes, std::vector<std::string> flag_names);

  Place place_;
  LabelKind kind_;
  QuantityLabels quantities_{kind_, place_};
  bool has_too_many_names_ = false;
  NameIndex names_;
  std::vector<std::string> first_places_;   // For each of `names_`.
  std::vector<std::uint32_t> first_names_;  // Each node's first label, as an index in `names_`.
  std::vector<std::pair<NodeId, std::uint32_t>> further_names_;
  std::size_t flag_width_ = 0;
  std::vector<std::uint8_t> flags_;
};

}  // namespace rondo::gnn
