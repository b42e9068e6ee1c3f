// Moves the feature cells of a node table into a draft, in one pass. A cell goes into the matrix if
// it is a number, or a vector of its column's length, and it keeps its text unless the matrix has
// all that it says. Only those lengths are settled here, from the table's first rows.
#pragma once

#include "gnn/graph/import/tables.hpp"
#include "table/cells/lists.hpp"

namespace rondo::gnn {

class FeatureCells {
 public:
  /// `columns` are the table's feature columns. The other arguments must outlive this object.
  FeatureCells(Table& table, std::vector<std::size_t> columns, const NodeColumns& wanted,
               Dialect dialect, NodeDraft& nodes);

  /// Takes the cells of the table's current row.
  void read();
  void finish() &&;

 private:
  /// A row that waits until the lengths of the vectors are known.
  struct HeadRow {
    std::string place;
    std::vector<std::string> cells{};
    std::vector<io::Number> numbers{};
  };

  void measure_vectors(std::size_t column);
  /// Lays out the matrix, and stores the rows that have waited.
  void end_head();
  /// Stores a cell. `number` is what it gives as one, which a column of vectors ignores.
  void store(std::size_t column, std::string_view cell, const io::Number& number);
  /// Returns what keeps the cell out of the matrix, or empty text if it is now there.
  std::string store_vector(std::size_t column, std::string_view cell);
  /// Keeps the text of a cell that is not in the matrix because of `problem`, if there is one.
  void store_text(std::size_t column, std::string_view cell, std::string_view problem);

  Table& table_;
  std::vector<std::size_t> columns_;
  const NodeColumns& wanted_;
  Dialect dialect_;
  NodeDraft& nodes_;
  FeatureDraft& draft_ = nodes_.features;
  Place place_;

  bool is_in_head_ = true;
  std::vector<HeadRow> head_;
  std::size_t head_bytes_ = 0;

  // This repeats each column's place in the matrix, so that a wide table's stay in the cache.
  std::vector<Range> slots_;
  std::vector<float> row_;
  table::ListSplitter splitter_;
  std::vector<float> vector_;
};

}  // namespace rondo::gnn
