// What the rows themselves show of a layout.
#pragma once

#include "table/head.hpp"
#include "table/layout.hpp"

namespace rondo::table {

/// For a file without a header, whose number of cells says whether there is a label.
Layout infer_layout(const Head& head, const Schema& schema, const LayoutOptions& options);

/// Sets `fewest_cells`. Editors strip the white space at the ends of lines, and empty tokens with
/// it. A file that has met one has short lines, and none that ends in a tab. In any other, a short
/// row is an error.
void allow_lost_tabs(Layout& layout, const Head& head);

/// How many of the lines are rows of this layout.
std::size_t rows_read(const Layout& layout, const Head& head);

}  // namespace rondo::table
