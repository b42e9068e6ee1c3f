// Matches the columns of a source to those of a schema: by name if the source has names, and
// otherwise by position, where the width of the rows tells whether they have a label.
#pragma once

#include "table/layout.hpp"

namespace rondo::table {

/// Whether these cells are a header for the schema, by their names or because they count up.
bool is_header_of(const Schema& schema, io::Cells cells, std::span<const std::string> ignored);

/// Returns a layout whose `columns` and `fewest_cells` are set. Throws if a feature is missing, or
/// if the match is ambiguous.
Layout match_columns(const Source& source, const Schema& schema,
                     std::span<const std::string> ignored);

/// Calls `visit` with each of the source's first rows that has a value, after decoding it.
void for_first_rows(const Source& source, const std::function<void(Cursor&)>& visit);

/// Returns the share of the source's first rows that are valid in this layout.
double valid_share(const Source& source, const Layout& layout);

}  // namespace rondo::table
