#pragma once

#include <span>

#include "gnn/graph/import/draft.hpp"

namespace rondo::gnn {

/// Takes one type's labels node by node, all in one of the three forms, and turns them into
/// classes. Each `add` returns whether the node has a label.
class LabelCollector {
 public:
  explicit LabelCollector(Place place) : place_(std::move(place)) {}

  /// One name or several.
  bool add_names(std::span<const std::string_view> names);
  /// One class number, or a 0 or 1 for each class. NaN or a negative number means no label.
  bool add_numbers(std::span<const double> values);
  bool add_none();

  /// `flag_names` are those of the 0/1 columns, if they have any.
  void finish(NodeDraft& nodes, std::vector<std::string> flag_names = {}) &&;

 private:
  bool add_flags(std::span<const double> values);
  /// Fills in the classes, and returns the class of each of `names_`.
  std::vector<std::uint32_t> sort_names(NodeType& type) const;
  void finish_names(NodeDraft& nodes);
  void finish_flags(NodeDraft& nodes, std::vector<std::string> flag_names);

  Place place_;
  NameIndex names_;
  std::vector<std::uint32_t> first_names_;  // One a node.
  std::vector<std::pair<NodeId, std::uint32_t>> further_names_;
  std::size_t flag_width_ = 0;
  std::vector<std::uint8_t> flags_;
};

}  // namespace rondo::gnn
