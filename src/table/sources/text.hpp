// Delimited text as a source (docs/input.md, docs/graph-input.md). Each row is a batch of its own,
// whose columns point into the text, so little is copied and a plain row that nobody needs is not
// split.
#pragma once

#include "table/source.hpp"

namespace rondo::table {

/// The end of a message about a click log whose rows do not split as they should.
inline constexpr std::string_view kSeparatorAdvice =
    "columns are separated by tabs, commas, semicolons, bars, \\x01 or ::, and not by spaces or "
    "fixed widths";

/// Opens any file as text, or throws with the reason why it is none. An empty file has neither
/// columns nor chunks.
std::unique_ptr<Source> open_text(const InputFile& input, const OpenOptions& options);

/// Returns a source that has the columns of this header line, and no rows.
std::unique_ptr<Source> open_header(std::string_view line, const OpenOptions& options);

/// Yields the row in `*line` each time that it is asked for one, for text that comes from no file.
/// The row lacks its last line feed, and should have `width` cells.
Cursor read_lines(const std::string_view* line, const io::Dialect& dialect, std::size_t width);

}  // namespace rondo::table
