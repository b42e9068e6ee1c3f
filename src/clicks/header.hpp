// Telling a header from a row, and matching its names to a schema's.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "rondo/clicks/layout.hpp"

namespace rondo::clicks {

using Columns = std::vector<Layout::Column>;

/// The schema's columns in their standard order.
Columns standard_columns(const Schema& schema, bool with_label);

/// Whether two column names are equal but for letter case, spaces and punctuation.
bool same_name(std::string_view a, std::string_view b);

/// A column for each of `cells`, or nothing if they are no header. Throws if they are one that
/// lacks or repeats a column; `place` is the file and line for that message.
std::optional<Columns> match_header(std::span<const std::string_view> cells, const Schema& schema,
                                    const std::string& place);

}  // namespace rondo::clicks
