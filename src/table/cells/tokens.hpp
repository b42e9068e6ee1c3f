// Gives one token to the spellings that programs have for the same categorical value.
#pragma once

#include <optional>
#include <string_view>

namespace rondo::table {

/// Returns "7" for "7.0", "7.00" and "7.", and any other cell as it is. Whole numbers get such
/// decimals when they pass through a column of floats.
std::string_view without_zero_decimals(std::string_view cell);

/// Reads true, t, yes, y and 1, or false, f, no, n and 0, in any letter case.
std::optional<bool> parse_boolean(std::string_view cell);

/// Returns the token of a cell in a boolean column: "true", "false", empty text for a marker of a
/// missing value, or else the cell.
std::string_view boolean_token(std::string_view cell);

}  // namespace rondo::table
