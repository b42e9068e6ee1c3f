// Converts the cells of a source's row into a `Row` of the schema, and says what is wrong with a
// row that does not fit. Training, preprocessing and the scorer all read rows through this.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "table/cells/lists.hpp"
#include "table/layout.hpp"

namespace rondo::table {

/// Each thread needs its own parser. `layout` must outlive it.
class RowParser {
 public:
  enum class Outcome {
    row,
    short_row,  ///< A row that lacks its last tokens, which count as empty.
    blank,      ///< No row: an empty one, or the header again.
    bad,
  };

  explicit RowParser(const Layout& layout);

  /// Parses the cursor's current row. A short row at the very end of a file is taken for truncated,
  /// and is bad unless `allows_truncation` is set.
  Outcome parse(Cursor& cursor, bool allows_truncation = false);

  /// Whether `parse` would return `blank`. This does not decode the row.
  bool is_blank(const RowNote& note) const {
    if (note.content == RowNote::Content::header) return true;
    // With one column, nothing tells a row whose cell is empty from an empty line.
    const bool has_cells =
        note.content == RowNote::Content::empty_cells || layout_.columns.size() == 1;
    return note.is_empty() && !(layout_.keeps_empty_rows && has_cells);
  }

  const Row& row() const { return row_; }
  /// Returns why the last row was bad.
  const std::string& problem() const { return problem_; }
  /// Says which bag of the last row has more values than the model takes.
  std::string describe_surplus() const;

 private:
  /// A column's index in the source, and its index among the schema's columns of its kind.
  struct Mapping {
    std::size_t column;
    std::size_t slot;
    Kind kind;
  };

  // These store one cell in the row, and return what is wrong with it, if anything.
  std::string_view take_number(Cursor& cursor, const Mapping& mapping);
  std::string_view take_bag(std::string_view cell, std::size_t slot);
  std::string_view take_time(std::string_view cell, std::size_t slot);
  std::string_view take_vector(std::string_view cell, std::size_t slot);
  std::string_view take_label(Cursor& cursor, const Mapping& mapping);
  std::string_view take_other(Cursor& cursor, const Mapping& mapping);
  /// Gives each token the spelling that the vocabulary has. Returns the first column whose cell is
  /// no code, if there is one.
  const Mapping* unify_tokens();
  /// Returns the cell, or empty text if it is one of the schema's missing values.
  std::string_view unless_missing(std::string_view cell) const;
  Outcome reject(std::string problem);
  Outcome reject_cell(Cursor& cursor, std::size_t position, std::string_view cause);

  const Layout& layout_;
  std::vector<Mapping> tokens_;
  std::vector<Mapping> codes_;  // The tokens that are whole numbers.
  std::vector<Mapping> booleans_;
  std::vector<Mapping> others_;              // The remaining columns, in the source's order.
  std::vector<std::string> number_markers_;  // The cells that count as empty in a numeric column.
  std::vector<double> missing_numbers_;      // The values of the markers that are numbers.
  std::vector<ListSplitter> splitters_;      // One for each bag, and a last one for the vectors.
  std::string cause_;  // It holds what is wrong with a cell, if that text has to be composed.
  Row row_;
  std::string problem_;
};

}  // namespace rondo::table
