// Finds the columns that give the label away, such as one that is filled in only after a click.
// Each rule asks for a pattern that is nearly without exception and far beyond chance, so that a
// strong feature, a rare one and a small sample all pass.
#pragma once

#include <string>

#include "table/proposal/column_values.hpp"

namespace rondo::table {

/// Returns how the column gives the label away, such as "it is filled in for only one value of the
/// label", or empty text if it does not. There may be any number of classes.
std::string find_leak(const ColumnValues& column, RowClasses classes);

}  // namespace rondo::table
