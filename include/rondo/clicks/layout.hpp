// How one file spells the rows of a schema, found from its first lines (docs/input.md).
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "rondo/clicks/schema.hpp"

namespace rondo::clicks {

inline constexpr std::size_t kMaxLineBytes = 64U << 10U;
/// How much of a file `detect_layout` should be shown.
inline constexpr std::size_t kHeadBytes = 4 * kMaxLineBytes;

struct LayoutOptions {
  bool needs_label = true;
  std::vector<std::string> ignored_columns;  ///< By name, or by position from 1.
  std::vector<std::string> missing_values;   ///< Beside those of the schema.
  /// A column whose text each row keeps, whatever its use: by name, or by position from 1.
  std::string carried_column;
};

struct Layout {
  enum class Use { label, number, token, ignored, empty };

  struct Column {
    Use use = Use::ignored;
    std::size_t slot = 0;  ///< Among the row's numbers, or its tokens.
    std::string name;
  };

  char separator = '\t';
  std::vector<Column> columns;
  /// Fewer than `columns` where the file has lost the tabs at the ends of its lines.
  std::size_t fewest_cells = 0;
  std::vector<std::string> missing_values;
  bool label_may_be_empty = false;

  bool has_header = false;
  // What precedes the first row.
  std::size_t leading_bytes = 0;
  std::size_t leading_lines = 0;

  std::size_t count(Use use) const;
  /// "comma-separated, with a header, ignoring 'Id'"
  std::string describe() const;
};

/// Throws, naming `file`, unless the layout is beyond doubt. `head` is the start of the file.
Layout detect_layout(const std::string& file, std::string_view head, bool is_whole_file,
                     const Schema& schema, const LayoutOptions& options);

}  // namespace rondo::clicks
