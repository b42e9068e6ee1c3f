// Reads the labels of a node table or an edge table. A label is the same in any format, so the
// cells 1, 1.0 and true name one class. Values that may not be meant as classes, such as "unknown",
// raise a question.
#pragma once

#include "gnn/graph/import/label_collector.hpp"
#include "gnn/graph/import/tables.hpp"
#include "table/cells/lists.hpp"

namespace rondo::gnn {

class LabelReader {
 public:
  /// `columns` are none, one with classes, or several with 0 and 1. The table and `wanted` must
  /// outlive the reader.
  LabelReader(Table& table, std::vector<std::size_t> columns, const NodeColumns& wanted,
              Dialect dialect, LabelKind kind);
  LabelReader(const LabelReader&) = delete;
  LabelReader& operator=(const LabelReader&) = delete;

  /// Adds the label in the table's current row. Returns whether the row has one.
  bool read();
  /// Whether a cell is empty, or has a value that means "no label".
  bool is_missing(std::string_view cell) const;
  /// Stores the classes and labels in `nodes`. Throws if a class is in doubt.
  void finish(NodeDraft& nodes) &&;

 private:
  /// Returns the cell, with a whole number spelled without decimals.
  std::string plain_cell(std::size_t column);
  /// Returns the cell as a plain number, or as an amount such as $1,200.
  io::Number number_in(std::size_t column);
  bool read_flags();
  bool read_list(std::string_view cell);
  void check_missing_marks(const std::vector<std::string>& classes) const;
  void check_lists(const std::vector<std::string>& classes) const;
  void check_spellings(const std::vector<std::string>& classes) const;

  Table& table_;
  std::vector<std::size_t> columns_;
  const NodeColumns& wanted_;
  Dialect dialect_;
  LabelKind kind_;
  LabelCollector labels_;
  table::ListSplitter lists_;
  std::vector<std::string_view> names_;
  std::vector<double> values_;
};

}  // namespace rondo::gnn
