// Telling a header from a row, and matching its names to a schema's.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "table/schema.hpp"

namespace rondo::table {

using Cells = std::span<const std::string_view>;

/// Whether two column names are equal but for letter case, spaces and punctuation.
bool same_name(std::string_view a, std::string_view b);
/// Whether the name is the same as one of `plain`, which has only lower-case letters and digits.
bool is_among(std::string_view name, Cells plain);
/// Whether it is one of the usual names of a label.
bool is_label_name(std::string_view name);
/// What a schema calls a column for which the file has no name: "column_1" for the first.
std::string positional_name(std::size_t position);
/// Whether the names are one stem with rising numbers, such as int_0, int_1, int_2, and too many
/// for chance.
bool numbers_the_columns(Cells names);

/// The place among `names` of the column that a user gave by name, or by position from 1.
std::optional<std::size_t> find_column(std::string_view wanted, Cells names);
/// Whether `wanted`, which holds names and positions from 1, has this column.
bool is_listed(std::span<const std::string> wanted, std::size_t position, std::string_view name);
/// Puts the columns that the user asked to ignore back among the others.
Columns with_ignored(Columns columns, Cells names, std::span<const std::string> ignored);

/// Whether the cells hold half of the names that a model of this schema needs.
bool names_the_columns(Cells cells, const Schema& schema);

/// A column for each of `cells`, or nothing if they are no header. Throws if they are one that
/// lacks a feature or repeats a column; `place` is the file and line for that message.
std::optional<Columns> match_header(Cells cells, const Schema& schema, const std::string& place);

/// "C1" as it is, and a name that could be mistaken for part of a message in quotes.
std::string shown(const std::string& name);

}  // namespace rondo::table
