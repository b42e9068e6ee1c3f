// Reads numbers as spreadsheets format them, with a currency sign or a percent sign. Callers try
// this only after the plain parse has failed, so that plain numbers do not pay for it.
#pragma once

#include <optional>
#include <string_view>

#include "io/numbers.hpp"

namespace rondo::table {

/// Reads cells such as "$1,141.32", "-£5", "($5.00)", "12,50 €" and "22.4%", which is 22.4. Returns
/// nothing if the cell has no such sign. Digits that may or may not be grouped are a problem.
std::optional<io::Number> parse_amount(std::string_view cell, io::DecimalMark mark);

/// Whether a cell has no digit, so that it is no mistyped number.
inline bool is_word(std::string_view cell) {
  return cell.find_first_of("0123456789") == std::string_view::npos;
}

}  // namespace rondo::table
