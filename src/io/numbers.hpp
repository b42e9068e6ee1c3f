// Parses a cell as a number. Whole numbers take a fast path, since click logs consist of those.
#pragma once

#include <cstdint>
#include <string_view>

#include "io/dialect.hpp"

namespace rondo::io {

struct Number {
  double value = 0;
  std::string_view problem;  ///< If parsing failed, the words to follow the cell in a message.
};

/// Whether the cell's mark could group thousands, as in "1.382" and "-12,500", but not in "0.382".
bool may_group_digits(std::string_view cell);

/// The general path of `parse_number`.
Number parse_any_number(std::string_view cell, DecimalMark mark = DecimalMark::point);

/// Parses a number within float's range from a cell that is not empty.
inline Number parse_number(std::string_view cell, DecimalMark mark = DecimalMark::point) {
  constexpr std::size_t exact_digits = 15;
  std::uint64_t value = 0;
  bool is_count = cell.size() <= exact_digits;
  for (const char c : cell) {
    const auto digit = static_cast<unsigned char>(c - '0');
    is_count &= digit < 10;
    value = value * 10 + digit;
  }
  if (is_count) return {static_cast<double>(static_cast<std::int64_t>(value)), {}};
  return parse_any_number(cell, mark);
}

inline bool is_number(std::string_view cell, DecimalMark mark = DecimalMark::point) {
  return !cell.empty() && parse_number(cell, mark).problem.empty();
}

}  // namespace rondo::io
