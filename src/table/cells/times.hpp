// Reads a date or a time in any of its usual spellings, so that the spelling changes no result.
// docs/schema.md lists them.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "io/cells.hpp"

namespace rondo::table {

inline constexpr std::int64_t kSecondsPerDay = 86'400;

/// Settles what one cell cannot show. Every spelling that is not ambiguous is read in all formats.
enum class TimeFormat {
  automatic,    ///< 01/02/2024 is refused.
  day_first,    ///< 01/02/2024 is in February.
  month_first,  ///< 01/02/2024 is in January.
  yymmddhh,     ///< Eight digits end in the hour.
  yyyymmddhh,   ///< Ten digits are a date and an hour, and not seconds since 1970.
};

/// Returns the formats by the names that schema files and transforms use.
const std::map<std::string, TimeFormat>& time_formats();
const std::string& name_of(TimeFormat format);

/// Returns the whole seconds since 1970 in UTC, for a cell that is not empty. A time without an
/// offset counts as UTC, and one without a date as on 1 January 1970. A number counts seconds,
/// milliseconds, microseconds or nanoseconds, as its size shows, unless it is a compact date such
/// as 20240501.
io::Number parse_time(std::string_view cell, TimeFormat format = TimeFormat::automatic);

// These take such seconds.

/// Returns 0 to 23.
int hour_of(double seconds);
/// Returns 0 for Monday to 6 for Sunday.
int weekday_of(double seconds);
/// Returns text such as "2024-05-01 13:45:00", without the time of day if that is midnight.
std::string format_time(double seconds);

}  // namespace rondo::table
