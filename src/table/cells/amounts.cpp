#include "table/cells/amounts.hpp"

#include <string>

#include "io/cells.hpp"

namespace rondo::table {
namespace {

/// Removes one sign from either end of the text, and returns it, or empty text if there is none.
std::string_view strip_unit(std::string_view& text) {
  for (const std::string_view sign : {"$", "%", "€", "£", "¥", "₹"}) {
    const bool leads = text.starts_with(sign);
    if (!leads && !text.ends_with(sign)) continue;
    text = io::trim(text.substr(leads ? sign.size() : 0, text.size() - sign.size()));
    return sign;
  }
  return {};
}

io::Number parse_digits(std::string_view digits, std::string_view sign, io::DecimalMark mark) {
  constexpr io::DecimalMark either = io::DecimalMark::point_or_comma;
  if (mark != io::DecimalMark::point) return io::parse_number(digits, mark);
  // Euros are written with either decimal mark, so 1.141 € could be over a thousand.
  if (sign == "€" && io::may_group_digits(digits)) return io::parse_number(digits, either);
  if (digits.find(',') == std::string_view::npos) return io::parse_number(digits);
  // Money seldom has three decimals, so $1,141 is a whole number, which 1,141% need not be.
  const io::Number grouped = io::parse_number(std::string(digits) + ".0");
  return sign != "%" && grouped.problem.empty() ? grouped : io::parse_number(digits, either);
}

}  // namespace

std::optional<io::Number> parse_amount(std::string_view cell, io::DecimalMark mark) {
  constexpr std::size_t longest = 40;
  if (cell.size() > longest) return std::nullopt;
  // Accountants put a negative amount in parentheses.
  const bool is_debit = cell.starts_with('(') && cell.ends_with(')');
  const bool is_negative = is_debit || cell.starts_with('-');
  if (is_negative) cell = cell.substr(1, cell.size() - (is_debit ? 2 : 1));
  const std::string_view sign = strip_unit(cell);
  if (sign.empty() || is_word(cell) || (is_negative && cell.starts_with('-'))) return std::nullopt;
  io::Number number = parse_digits(cell, sign, mark);
  if (is_negative) number.value = -number.value;
  return number;
}

}  // namespace rondo::table
