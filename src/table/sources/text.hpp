// Delimited text as a source (docs/input.md, docs/graph-input.md). Each line is a batch of its own,
// whose columns point into the line, so nothing is copied and a line that nobody needs is not
// split.
#pragma once

#include "table/source.hpp"

namespace rondo::table {

/// Opens any file as text, or throws with the reason why it is none.
std::unique_ptr<Source> open_text(const InputFile& input, const OpenOptions& options);

/// Returns a source that has the columns of this header line, and no rows.
std::unique_ptr<Source> open_header(std::string_view line, const OpenOptions& options);

/// Yields the line in `*line` each time that it is asked for a row, for text that comes from no
/// file. The line has no line feed.
Cursor read_lines(const std::string_view* line, char separator);
/// `width` is the number of cells that a line should have.
inline Cursor read_lines(const std::string_view* line, const io::Dialect& dialect,
                         std::size_t /*width*/) {
  return read_lines(line, dialect.separator);
}

}  // namespace rondo::table
