// Turns the labels of one node type into classes. Labels are names, class numbers, or a flag of 0
// or 1 for each class. Classes are sorted, so their numbers do not depend on the order of the rows.
#pragma once

#include <span>

#include "gnn/graph/import/graph_builder.hpp"

namespace rondo::gnn {

/// Takes labels node by node, all in the same form. Each `add` returns whether the node has a
/// label.
class LabelCollector {
 public:
  explicit LabelCollector(Place place) : place_(std::move(place)) {}

  /// Adds a node with one or several class names.
  bool add_names(std::span<const std::string_view> names);
  /// Adds a node with one class number, or a 0 or 1 for each class. NaN or a negative number means
  /// no label.
  bool add_numbers(std::span<const double> values);
  bool add_none();

  /// Returns where a class name was first seen.
  const std::string& place_of(std::string_view name) const {
    return first_places_.at(names_.find(name).value());
  }

  /// Stores the classes and labels in `nodes`. `flag_names` are the names of the 0/1 columns, if
  /// they have any.
  void finish(NodeDraft& nodes, std::vector<std::string> flag_names = {});

 private:
  bool add_flags(std::span<const double> values);
  /// Fills in the classes, and returns the class of each of `names_`.
  std::vector<std::uint32_t> sort_names(NodeType& type) const;
  void finish_names(NodeDraft& nodes);
  void finish_flags(NodeDraft& nodes, std::vector<std::string> flag_names);

  Place place_;
  NameIndex names_;
  std::vector<std::string> first_places_;   // For each of `names_`.
  std::vector<std::uint32_t> first_names_;  // Each node's first label, as an index in `names_`.
  std::vector<std::pair<NodeId, std::uint32_t>> further_names_;
  std::size_t flag_width_ = 0;
  std::vector<std::uint8_t> flags_;
};

}  // namespace rondo::gnn
