#include "table/cells/tokens.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "core/text.hpp"
#include "io/cells.hpp"

namespace rondo::table {

std::string_view without_zero_decimals(std::string_view cell) {
  std::size_t end = cell.size();
  while (end > 0 && cell[end - 1] == '0') --end;
  if (end < 2 || cell[end - 1] != '.') return cell;
  const std::string_view whole = cell.substr(0, end - 1);
  const std::string_view digits = whole.substr(whole.starts_with('-') ? 1 : 0);
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  return !digits.empty() && std::ranges::all_of(digits, is_digit) ? whole : cell;
}

std::optional<bool> parse_boolean(std::string_view cell) {
  constexpr std::array<std::string_view, 5> yes{"1", "true", "t", "yes", "y"};
  constexpr std::array<std::string_view, 5> no{"0", "false", "f", "no", "n"};
  if (cell == "1,0" || cell == "0,0") cell = cell.substr(0, 1);
  cell = without_zero_decimals(cell);
  if (cell.size() > no[1].size()) return std::nullopt;
  const std::string word = to_lower(cell);
  if (std::ranges::find(yes, word) != yes.end()) return true;
  if (std::ranges::find(no, word) != no.end()) return false;
  return std::nullopt;
}

std::string_view boolean_token(std::string_view cell) {
  if (const std::optional<bool> value = parse_boolean(cell)) return *value ? "true" : "false";
  return io::looks_missing(cell) ? "" : without_zero_decimals(cell);
}

}  // namespace rondo::table
