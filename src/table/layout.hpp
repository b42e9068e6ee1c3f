// How one file spells the rows of a schema, found from its first lines (docs/input.md).
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "table/schema.hpp"

namespace rondo::table {

inline constexpr std::size_t kMaxLineBytes = 64U << 10U;
/// How much of a file `detect_layout` should be shown.
inline constexpr std::size_t kHeadBytes = 4 * kMaxLineBytes;

struct LayoutOptions {
  /// And the weight, if the schema has one. Otherwise each row's weight is 1.
  bool needs_label = true;
  /// The id and the ignored columns too, which a file with a header may otherwise lack.
  bool needs_all_columns = false;
  std::vector<std::string> ignored_columns;  ///< By name, or by position from 1.
  /// A column whose text each row keeps, whatever its use: by name, or by position from 1.
  std::string carried_column;
};

struct Layout {
  Schema schema;
  char separator = '\t';
  Columns columns;
  /// Fewer than `columns` where the file has lost the tabs at the ends of its lines.
  std::size_t fewest_cells = 0;
  std::optional<std::size_t> carried;  ///< A place in `columns`.
  bool label_may_be_empty = false;
  /// Whether a line of empty cells is a row. It is when scoring, where each row needs its result.
  bool keeps_empty_rows = false;
  /// Its lines are as `RowWriter` writes them, unless they hold quotes or spaces.
  bool is_standard = false;

  bool has_header = false;
  /// The header, if it is `RowWriter`'s. Files that were joined end to end repeat it.
  std::string standard_header{};
  // What precedes the first row.
  std::size_t leading_bytes = 0;
  std::size_t leading_lines = 0;

  /// "comma-separated, with a header, ignoring 'Id'"
  std::string describe() const;
};

/// Throws, naming `file`, unless the layout is beyond doubt. `head` is the start of the file.
Layout detect_layout(const std::string& file, std::string_view head, bool is_whole_file,
                     const Schema& schema, const LayoutOptions& options);

// For rows that are to be scored and come from no file. Their labels may be empty, and their
// weights go unread.

/// Rows like those of the schema's own log, with or without its label and its weight.
Layout layout_of_rows(const Schema& schema, bool with_label);
/// Rows under this header line. Throws if it lacks a column that a model needs.
Layout layout_of_header(const Schema& schema, std::string_view header);

}  // namespace rondo::table
