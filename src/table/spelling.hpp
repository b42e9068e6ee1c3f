// Spells typed values as text. Each value has one spelling, which is the one that CSV writers use,
// so that a table's format does not change its tokens (docs/tables.md).
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace rondo::table {

using NumberDigits = std::array<char, 32>;

// These return a view into `digits`.
std::string_view spell_number(std::int64_t value, NumberDigits& digits);
std::string_view spell_number(std::uint64_t value, NumberDigits& digits);
/// A whole number is spelled as the integer is, any other in its shortest form, and NaN as nothing.
std::string_view spell_number(double value, NumberDigits& digits);

// These return the double that the shortest decimal form of a float32 or a float16 stands for.
double widen_float(float value);
double widen_half(std::uint16_t bits);

/// `bytes` is a little-endian integer of up to 256 bits in two's complement, which counts units of
/// 10 to the power of -`scale`. A whole number gets no point.
void append_decimal(std::string_view bytes, std::int64_t scale, std::string& text);

/// Appends bytes that are text as they are, and others in hexadecimal. 16 bytes in a column of that
/// fixed length are a UUID.
void append_binary(std::string_view bytes, bool has_fixed_length, std::string& text);

// These count from 1970 in UTC. They append nothing outside the years 0 to 9999, where databases
// keep their "infinity".
void append_date(std::int64_t ticks, std::int64_t ticks_per_day, std::string& text);
void append_timestamp(std::int64_t ticks, std::int64_t ticks_per_second, std::string& text);

/// Appends 13:45:00, and any fraction of a second in groups of three digits.
void append_time_of_day(std::int64_t ticks, std::int64_t ticks_per_second, std::string& text);

/// Turns the end of `text`, from `start` on, into a JSON string.
void quote_as_json(std::string& text, std::size_t start);

}  // namespace rondo::table
