// The rules behind `ColumnProfile::guess`, each in a file of its own. They take a column that has
// at least one value.
#pragma once

#include <optional>

#include "table/proposal/column_profile.hpp"

namespace rondo::table {

/// Tells quantities from ids, codes and times, in a column of numbers.
Guess guess_numbers(const ColumnValues& column, RowClasses classes, bool is_whole);
/// Whether no two rows share a value, or hardly any in a whole column, and hardly any is empty.
bool names_rows(const ColumnValues& column, bool is_whole);

/// If nearly all values are dates or times that are not written as one number, replaces their
/// numbers by their seconds, and returns their format.
std::optional<TimeFormat> read_written_times(ColumnValues& column);
/// Returns a guess if the numbers are times, such as 1714571100 or 20240501.
std::optional<Guess> guess_numbered_times(const ColumnValues& column, RowClasses classes);
/// Chooses what a model takes of a column whose numbers are seconds.
Guess guess_time_parts(const ColumnValues& column, TimeFormat format, RowClasses classes);

/// Returns a guess if the cells are vectors, lists or free text. `may_be_numbers` says that they
/// could also be numbers whose digits are grouped.
std::optional<Guess> guess_several_values(const ColumnValues& column, RowClasses classes,
                                          bool may_be_numbers);
/// Returns what separates the values of a column that is known to hold lists. It may have none.
char guess_separator(const ColumnValues& column);

}  // namespace rondo::table
