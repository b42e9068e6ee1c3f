#include "io/numbers.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <string>

namespace rondo::io {
namespace {

constexpr Number kNoNumber{0, "is not a number"};

bool are_digits(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= '0' && c <= '9'; });
}

/// Whether the text is a whole number whose thousands are set apart by `mark`, as in -1,234,567.
bool is_grouped(std::string_view text, char mark) {
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  const std::size_t first = text.find(mark);
  if (first < 1 || first > 3 || text.front() == '0' || !are_digits(text.substr(0, first))) {
    return false;
  }
  for (text.remove_prefix(first); !text.empty(); text.remove_prefix(4)) {
    if (text.size() < 4 || text.front() != mark || !are_digits(text.substr(1, 3))) return false;
  }
  return true;
}

/// Parses a number as C writes it.
Number parse_with_point(std::string_view cell) {
  if (cell.starts_with('+') && !cell.starts_with("+-")) cell.remove_prefix(1);
  double value = 0;
  const char* const last = cell.data() + cell.size();
  const auto [end, error] = std::from_chars(cell.data(), last, value);
  if (end != last || error == std::errc::invalid_argument || std::isnan(value)) return kNoNumber;
  if (error != std::errc() || std::abs(value) > std::numeric_limits<float>::max()) {
    return {0, "is out of range"};
  }
  return {value, {}};
}

/// Parses a cell that has a comma. If it has a point too, the later of the two is the decimal mark.
Number parse_with_comma(std::string_view cell, DecimalMark mark) {
  constexpr std::size_t longest = 100;  // A longer cell is a list or text, and is not copied.
  const std::size_t last = cell.find_last_of(".,");
  if (cell.size() > longest || (cell[last] == ',' && mark == DecimalMark::point)) return kNoNumber;
  std::string plain(cell);
  const char other = cell[last] == ',' ? '.' : ',';
  plain[last] = '.';
  if (cell.find(other) != std::string_view::npos) {
    if (!is_grouped(cell.substr(0, last), other)) return kNoNumber;
    plain = cell.substr(0, last);
    std::erase(plain, other);
    plain.append(1, '.').append(cell.substr(last + 1));
  }
  return parse_with_point(plain);
}

}  // namespace

bool may_group_digits(std::string_view cell) {
  if (cell.size() < 5 || cell.size() > 8) return false;
  const char mark = cell[cell.size() - 4];
  return (mark == '.' || mark == ',') && is_grouped(cell, mark);
}

Number parse_any_number(std::string_view cell, DecimalMark mark) {
  if (mark != DecimalMark::point && may_group_digits(cell) &&
      (mark != DecimalMark::comma || cell[cell.size() - 4] != ',')) {
    return {0,
            "may have decimals or a thousands separator; save the file with commas between cells, "
            "decimal points and no thousands separators"};
  }
  const Number number = parse_with_point(cell);
  if (number.problem.empty() || cell.find(',') == std::string_view::npos) return number;
  return parse_with_comma(cell, mark);
}

}  // namespace rondo::io
