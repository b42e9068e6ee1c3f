#include "table/spelling.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstring>
#include <iterator>
#include <limits>
#include <vector>

#include <fmt/compile.h>

namespace rondo::table {
namespace {

/// Returns the value of a float16 without its sign. Infinity comes out as the next step, 65,536.
double magnitude_of_half(unsigned bits) {
  const int exponent = static_cast<int>(bits >> 10U);
  return std::ldexp((bits & 0x3FFU) + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25);
}

/// Rounds a positive, finite float16 to ever more digits, until no neighbour is nearer to those.
double shortest_of_half(unsigned bits) {
  const double exact = magnitude_of_half(bits);
  const double low = (exact + magnitude_of_half(bits - 1)) / 2;
  const double high = (exact + magnitude_of_half(bits + 1)) / 2;
  const bool wins_ties = bits % 2 == 0;
  for (int decimals = 0;; ++decimals) {
    // Digits that end in an exact half may be rounded either way.
    for (const double value : {exact, std::nextafter(exact, high)}) {
      NumberDigits digits;
      const auto end = std::to_chars(digits.begin(), digits.end(), value,
                                     std::chars_format::scientific, decimals);
      double rounded = 0;
      std::from_chars(digits.data(), end.ptr, rounded);
      if (wins_ties ? low <= rounded && rounded <= high : low < rounded && rounded < high)
        return rounded;
    }
  }
}

/// Whether the bytes are UTF-8 without control characters other than white space.
bool is_printable_text(std::string_view bytes) {
  int owed = 0;  // The continuation bytes that the current character still needs.
  for (const char c : bytes) {
    const auto byte = static_cast<unsigned char>(c);
    const int ones = std::countl_one(byte);
    const bool is_control = byte < ' ' && c != '\t' && c != '\n' && c != '\r';
    if (is_control || ones > 4 || (ones == 1) != (owed > 0)) return false;
    owed = ones == 1 ? owed - 1 : std::max(ones - 1, 0);
  }
  return owed == 0;
}

/// Returns the remainder of a division that rounds down, so that it is never negative.
std::int64_t floor_remainder(std::int64_t a, std::int64_t b) { return (a % b + b) % b; }

}  // namespace

std::string_view spell_number(std::int64_t value, NumberDigits& digits) {
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr};
}

std::string_view spell_number(std::uint64_t value, NumberDigits& digits) {
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr};
}

std::string_view spell_number(double value, NumberDigits& digits) {
  if (std::isnan(value)) return {};
  if (value != std::trunc(value) || std::abs(value) >= 1e30)
    return {digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), value)};
  if (std::abs(value) < 1e18) return spell_number(static_cast<std::int64_t>(value), digits);
  return {digits.data(),
          std::to_chars(digits.begin(), digits.end(), value, std::chars_format::fixed).ptr};
}

double widen_float(float value) {
  constexpr float exact_integers = 1U << 24U;
  if (!std::isfinite(value) || (std::abs(value) <= exact_integers && value == std::trunc(value)))
    return value;
  NumberDigits digits;
  const auto end =
      std::to_chars(digits.begin(), digits.end(), value, std::chars_format::scientific);
  double wide = 0;
  std::from_chars(digits.data(), end.ptr, wide);
  return wide;
}

double widen_half(std::uint16_t bits) {
  constexpr unsigned infinity = 0x7C00;
  static const std::vector<double> magnitudes = [] {
    std::vector<double> all(0x8000, std::numeric_limits<double>::quiet_NaN());
    all[0] = 0;
    for (unsigned finite = 1; finite < infinity; ++finite) all[finite] = shortest_of_half(finite);
    all[infinity] = std::numeric_limits<double>::infinity();
    return all;
  }();
  return bits < 0x8000 ? magnitudes[bits] : -magnitudes[bits - 0x8000];
}

void append_decimal(std::string_view bytes, std::int64_t scale, std::string& text) {
  const bool is_negative = static_cast<signed char>(bytes.back()) < 0;
  std::array<std::uint32_t, 8> limbs{};
  std::size_t used = std::min(bytes.size() / 4, limbs.size());
  std::memcpy(limbs.data(), bytes.data(), 4 * used);
  bool carries = true;
  for (std::size_t i = 0; is_negative && i < used; ++i) {
    limbs[i] = ~limbs[i] + (carries ? 1 : 0);
    carries = carries && limbs[i] == 0;
  }
  // Long division by 10 gives the digits from the last to the first.
  std::string digits(std::max<std::int64_t>(-scale, 0), '0');
  const std::size_t decimals = std::max<std::int64_t>(scale, 0);
  while (true) {
    while (used > 0 && limbs[used - 1] == 0) --used;
    if (used == 0) break;
    std::uint64_t rest = 0;
    for (std::size_t i = used; i-- > 0; rest %= 10) {
      rest = rest << 32U | limbs[i];
      limbs[i] = static_cast<std::uint32_t>(rest / 10);
    }
    digits += static_cast<char>('0' + rest);
  }
  const std::size_t zeros = digits.find_first_not_of('0');
  digits.resize(zeros == std::string::npos ? decimals + 1 : std::max(digits.size(), decimals + 1),
                '0');
  if (zeros >= decimals) {
    digits.erase(0, decimals);
  } else {
    digits.insert(decimals, 1, '.');
  }
  if (is_negative) text += '-';
  text.append(digits.rbegin(), digits.rend());
}

void append_binary(std::string_view bytes, bool has_fixed_length, std::string& text) {
  const bool is_uuid = has_fixed_length && bytes.size() == 16;
  if (!is_uuid && is_printable_text(bytes)) {
    text += bytes;
    return;
  }
  constexpr std::string_view hexadecimal = "0123456789abcdef";
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    if (is_uuid && i >= 4 && i <= 10 && i % 2 == 0) text += '-';
    const auto byte = static_cast<unsigned char>(bytes[i]);
    text += {hexadecimal[byte / 16], hexadecimal[byte % 16]};
  }
}

void append_date(std::int64_t ticks, std::int64_t ticks_per_day, std::string& text) {
  using namespace std::chrono;
  const days day(ticks / ticks_per_day - (ticks % ticks_per_day < 0 ? 1 : 0));
  if (sys_days(day) < sys_days(0y / 1 / 1) || sys_days(day) > sys_days(9999y / 12 / 31)) return;
  const year_month_day date{sys_days(day)};
  fmt::format_to(std::back_inserter(text), FMT_COMPILE("{:04}-{:02}-{:02}"), int{date.year()},
                 unsigned{date.month()}, unsigned{date.day()});
}

void append_timestamp(std::int64_t ticks, std::int64_t ticks_per_second, std::string& text) {
  const std::int64_t ticks_per_day = 86'400 * ticks_per_second;
  const std::size_t start = text.size();
  append_date(ticks, ticks_per_day, text);
  if (text.size() == start) return;
  text += ' ';
  append_time_of_day(floor_remainder(ticks, ticks_per_day), ticks_per_second, text);
}

void append_time_of_day(std::int64_t ticks, std::int64_t ticks_per_second, std::string& text) {
  const std::int64_t seconds = ticks / ticks_per_second;
  fmt::format_to(std::back_inserter(text), FMT_COMPILE("{:02}:{:02}:{:02}"), seconds / 3600,
                 seconds / 60 % 60, seconds % 60);
  std::int64_t fraction = ticks % ticks_per_second;
  if (fraction > 0) text += '.';
  for (std::int64_t unit = ticks_per_second / 1000; fraction > 0; unit /= 1000) {
    fmt::format_to(std::back_inserter(text), FMT_COMPILE("{:03}"), fraction / unit);
    fraction %= unit;
  }
}

void quote_as_json(std::string& text, std::size_t start) {
  const std::string plain = text.substr(start);
  text.resize(start);
  text += '"';
  for (const char c : plain) {
    if (const std::size_t at = std::string_view("\"\\\n\t\r").find(c);
        at != std::string_view::npos) {
      text += {'\\', std::string_view("\"\\ntr")[at]};
    } else if (static_cast<unsigned char>(c) < ' ') {
      fmt::format_to(std::back_inserter(text), "\\u{:04x}", static_cast<unsigned char>(c));
    } else {
      text += c;
    }
  }
  text += '"';
}

}  // namespace rondo::table
