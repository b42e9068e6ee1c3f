// Says which of a schema's columns each column of one source holds, and checks that the source has
// all that a command needs (docs/input.md).
#pragma once

#include <string>
#include <vector>

#include "table/schema.hpp"
#include "table/source.hpp"

namespace rondo::table {

struct LayoutOptions {
  /// Whether rows must have the label, and the weight if the schema has one. If not, each row's
  /// weight is 1.
  bool needs_label = true;
  /// Whether they must also have the id, which a file with a header may otherwise lack.
  bool needs_all_columns = false;
  std::vector<std::string> ignored_columns;  ///< By name, or by position from 1.
  /// The columns whose text is copied to `Row::carried`, whatever their kinds. They are given in
  /// the same way.
  std::vector<std::string> carried_columns{};
};

struct Layout {
  Schema schema;
  Columns columns;  ///< One for each column of the source.
  /// The least width of a valid row. It is less than that of `columns` where an editor has stripped
  /// the empty cells from the ends of rows.
  std::size_t fewest_cells = columns.size();
  std::vector<std::size_t> carried_columns{};  ///< Indices into `columns`.
  bool label_may_be_empty = false;
  /// Whether a row of empty cells counts. It does when scoring, where each row needs its result.
  bool keeps_empty_rows = false;
  /// Whether `RowWriter` would write the same cells in the same order, so that rows can be copied.
  bool is_standard = false;

  /// Returns text such as ", ignoring 'Id'" for the log, which is empty if no column is ignored.
  std::string describe_ignored() const;
};

/// Returns the options for opening a file that should hold this schema's columns. They refer to
/// both arguments.
OpenOptions expecting(const Schema& schema, const LayoutOptions& options);

/// Throws, naming the source, if it lacks a needed column or if its layout is ambiguous.
Layout detect_layout(const Source& source, const Schema& schema, const LayoutOptions& options);

/// Returns the layout for scoring rows that have the schema's columns in its order, with or without
/// the label and the weight. The label may be empty, and the weight is not read.
Layout layout_of_rows(const Schema& schema, bool with_label);

}  // namespace rondo::table
