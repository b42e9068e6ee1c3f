// Reads one row of delimited text under one convention for quotes and backslashes. It also notes
// whether a program that follows the convention would have written the row so, which lets
// `CellSplitter` choose among the conventions.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rondo::io {

enum class Quoting {
  doubled,            ///< RFC 4180: a quote inside quotes is written twice.
  escaped,            ///< A backslash escapes anywhere, as with pandas' `escapechar`.
  escaped_in_quotes,  ///< It does so only inside quotes, as in Spark's files.
  none,               ///< Quotes and backslashes are characters like any other.
};

struct Reading {
  std::size_t length = 0;    ///< The bytes of the row, without its last line feed.
  std::string_view problem;  ///< What is wrong with the cell that follows those that were read.
  bool is_open = false;      ///< Whether that problem is that the text ends inside the cell.
  bool is_odd = false;       ///< Whether a quote or a backslash had to be taken as it stands.
};

/// Reads the row at the start of `text` into `cells`, which point into `text` or into `storage`.
/// Spaces around a cell are dropped, inside its quotes too.
Reading read_row(std::string_view text, char separator, Quoting quoting,
                 std::vector<std::string_view>& cells, std::string& storage);

}  // namespace rondo::io
