// Compares column names, and finds the columns that a user's flags name. Names match regardless of
// letter case, spaces and punctuation.
#pragma once

#include <optional>
#include <string>

#include "io/cells.hpp"

namespace rondo::table {

/// Returns the name in lower case, without spaces and punctuation.
std::string normalized_name(std::string_view name);
/// Whether the name matches one of `plain`, which are normalized already.
bool is_among(std::string_view name, io::Cells plain);
/// Whether the name is one of the usual ones for a label.
bool is_label_name(std::string_view name);
/// Returns what a schema calls a column that has no name in its file: "column_1" for the first.
std::string positional_name(std::size_t position);
/// Whether the names are one stem with consecutive numbers, such as int_0, int_1, int_2.
bool counts_up(io::Cells names);
/// Whether the names count up, and are too many to do so by chance.
bool numbers_the_columns(io::Cells names);

/// Returns the index in `names` of the column that a user gave by name, or by position from 1.
std::optional<std::size_t> find_column(std::string_view wanted, std::span<const std::string> names);
/// Whether `wanted`, which holds names and positions from 1, includes this column.
bool is_listed(std::span<const std::string> wanted, std::size_t position, std::string_view name);

/// Returns a name for use in a message: as it is if it is one plain word, and else in quotes.
std::string shown(const std::string& name);

}  // namespace rondo::table
