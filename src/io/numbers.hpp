// Parses a cell as a number. Click logs consist of short whole numbers of uneven length, on which
// a loop over the digits is often mispredicted, so up to eight are converted at once in a word.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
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

/// Returns one to eight bytes as a word, with the first in its lowest place. Overlapping loads keep
/// it from reading past them.
inline std::uint64_t short_text_as_word(std::string_view text) {
  static_assert(std::endian::native == std::endian::little);
  const std::size_t size = text.size();
  if (size < 4) {
    const auto byte = [&](std::size_t i) {
      return std::uint64_t{static_cast<unsigned char>(text[i])} << (8 * i);
    };
    return byte(0) | byte(size / 2) | byte(size - 1);
  }
  std::uint32_t first = 0;
  std::uint32_t last = 0;
  std::memcpy(&first, text.data(), 4);
  std::memcpy(&last, text.data() + size - 4, 4);
  return first | std::uint64_t{last} << (8 * (size - 4));
}

/// Parses a number within float's range. An empty cell is none.
inline Number parse_number(std::string_view cell, DecimalMark mark = DecimalMark::point) {
  if (cell.empty() || cell.size() > 8) return parse_any_number(cell, mark);
  constexpr std::uint64_t each_byte = 0x0101010101010101;
  const int is_negative = static_cast<int>(cell.front() == '-') & static_cast<int>(cell.size() > 1);
  // Each byte becomes its digit's value and a minus sign becomes 0. The shift adds leading zeros.
  std::uint64_t digits = short_text_as_word(cell) ^ ('0' * each_byte) ^ (is_negative * ('-' ^ '0'));
  digits <<= 8 * (8 - cell.size());
  const bool has_byte_above_9 = ((digits | (digits + 0x76 * each_byte)) & (0x80 * each_byte)) != 0;
  if (has_byte_above_9) return parse_any_number(cell, mark);
  // Each step joins neighbours: digits to pairs, pairs to fours, and those to the number.
  digits = (digits * 10 + (digits >> 8U)) & 0x00FF00FF00FF00FF;
  digits = (digits * 100 + (digits >> 16U)) & 0x0000FFFF0000FFFF;
  const auto value = static_cast<std::uint32_t>(digits * 10'000 + (digits >> 32U));
  return {static_cast<double>(value) * (1 - 2 * is_negative), {}};
}

inline bool is_number(std::string_view cell, DecimalMark mark = DecimalMark::point) {
  return !cell.empty() && parse_number(cell, mark).problem.empty();
}

}  // namespace rondo::io
