// Recognises a column of times, and chooses which of its parts can tell a model something about
// rows that come later.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <set>

#include "table/proposal/guesses.hpp"
#include "table/proposal/label_rates.hpp"

namespace rondo::table {
namespace {

// Plain numbers are taken for times since 1970 only if they fall in the years 1995 to 2037.
constexpr double kEarliestEpoch = 7.9e8;
constexpr double kLatestEpoch = 2.1e9;

double seconds_or_nan(std::string_view cell, TimeFormat format) {
  const io::Number time = parse_time(cell, format);
  return time.problem.empty() ? time.value : std::numeric_limits<double>::quiet_NaN();
}

/// Returns how many different results `part` gives for the column's times.
template <class Part>
std::size_t count_distinct(const ColumnValues& column, const Part& part) {
  std::set<decltype(part(0.0))> seen;
  for (const ColumnValues::Value& value : column.values) {
    if (!std::isnan(value.number)) seen.insert(part(value.number));
  }
  return seen.size();
}

/// Whether dates such as 24/05/01 have more values in their last two digits than in their first,
/// as they do if the year comes first.
bool may_start_with_short_year(const ColumnValues& column) {
  std::set<std::string_view> firsts;
  std::set<std::string_view> lasts;
  for (const ColumnValues::Value& value : column.values) {
    const std::string_view date = value.text.substr(0, value.text.find(' '));
    if (date.size() != 8 || date[2] != '/' || date[5] != '/' || date.substr(6) > "31") return false;
    firsts.insert(date.substr(0, 2));
    lasts.insert(date.substr(6));
  }
  return lasts.size() > firsts.size();
}

/// Whether the label's rate differs, clearly and by a fifth or more, between quarters of the time.
bool order_tells_labels(const ColumnValues& column, RowClasses classes) {
  const std::vector<Rate> quarters = merge_neighbours(rates_by_value(column, classes), 4);
  if (quarters.empty()) return false;
  const auto [least, most] = std::ranges::minmax(quarters, {}, &Rate::share);
  return most.share() > 1.2 * least.share() && differ_from(quarters, total_of(quarters).share());
}

/// Returns the format in which all the numbers are compact dates, if there is one.
std::optional<TimeFormat> compact_format(const ColumnValues& column) {
  const std::size_t length = column.values.back().text.size();
  const auto all_fit = [&](TimeFormat format) {
    return std::ranges::all_of(column.values, [&](const ColumnValues::Value& value) {
      if (value.text.size() != length || !(value.number > 0)) return false;
      const double seconds = seconds_or_nan(value.text, format);
      if (std::isnan(seconds)) return false;
      const std::string_view year = value.text.substr(0, format == TimeFormat::yymmddhh ? 0 : 4);
      return format_time(seconds).starts_with(year);
    });
  };
  if ((length == 8 || length == 12 || length == 14) && all_fit(TimeFormat::automatic)) {
    return TimeFormat::automatic;
  }
  // A few codes may look like hours by chance, but so many do not.
  if (length == 8 && column.values.size() >= kEnoughRows && all_fit(TimeFormat::yymmddhh)) {
    return TimeFormat::yymmddhh;
  }
  if (length == 10 && all_fit(TimeFormat::yyyymmddhh)) return TimeFormat::yyyymmddhh;
  return std::nullopt;
}

/// Whether the numbers are recent times in one unit, or 0 for "never", and an hour or more apart.
bool are_epoch_times(const ColumnValues& column) {
  const auto is_set = [](const ColumnValues::Value& value) { return value.number != 0; };
  const auto first = std::ranges::find_if(column.values, is_set);
  const auto last = std::find_if(column.values.rbegin(), column.values.rend(),
                                 [](const auto& value) { return !std::isnan(value.number); });
  if (first == column.values.end() || last == column.values.rend()) return false;
  return std::ranges::any_of(std::array{1.0, 1e3, 1e6, 1e9}, [&](double unit) {
    return first->number >= kEarliestEpoch * unit && last->number <= kLatestEpoch * unit &&
           last->number - first->number >= 3600 * unit;
  });
}

}  // namespace

std::optional<TimeFormat> read_written_times(ColumnValues& column) {
  std::size_t day_first = 0;
  std::size_t month_first = 0;
  std::size_t automatic = 0;
  std::size_t others = 0;
  for (const ColumnValues::Value& value : column.values) {
    const auto rows_in = [&](TimeFormat format) {
      return std::isnan(value.number) && parse_time(value.text, format).problem.empty() ? value.rows
                                                                                        : 0;
    };
    const std::size_t by_day = rows_in(TimeFormat::day_first);
    const std::size_t by_month = rows_in(TimeFormat::month_first);
    others += by_day + by_month == 0 ? value.rows : 0;
    if (!column.are_nearly_all(column.filled - others)) return std::nullopt;
    day_first += by_day;
    month_first += by_month;
    automatic += rows_in(TimeFormat::automatic);
  }
  if (column.filled == 0 || may_start_with_short_year(column)) return std::nullopt;
  // If nothing settles the order, the format stays automatic, and reading the column will ask.
  TimeFormat format = TimeFormat::automatic;
  if (day_first != month_first) {
    format = day_first > month_first ? TimeFormat::day_first : TimeFormat::month_first;
  }
  const bool is_unsettled = format == TimeFormat::automatic && automatic < day_first;
  column.renumber([&](std::string_view cell) {
    return seconds_or_nan(cell, is_unsettled ? TimeFormat::day_first : format);
  });
  return format;
}

std::optional<Guess> guess_numbered_times(const ColumnValues& column, RowClasses classes) {
  const std::optional<TimeFormat> compact = compact_format(column);
  if (!compact && !are_epoch_times(column)) return std::nullopt;
  const TimeFormat format = compact.value_or(TimeFormat::automatic);
  ColumnValues times = column;
  times.renumber([&](std::string_view cell) { return seconds_or_nan(cell, format); });

  // Large ids fall in the same range as times. They repeat, as times do if they are rounded or if
  // the log is busy. Where that leaves a doubt, frequent values get tokens as well.
  const bool are_rounded = compact || times.are_nearly_all(times.rows_with([](const auto& value) {
    return std::fmod(value.number, 60) == 0;
  }));
  const auto rows_repeating = [&](std::size_t least) {
    return column.rows_with(
        [&](const auto& value) { return value.number != 0 && value.rows >= least; });
  };
  const bool may_be_ids = !are_rounded && 10 * rows_repeating(10) > column.filled;
  if (may_be_ids && 2 * rows_repeating(10) > column.filled && !column.follows_rows()) {
    return Guess{.kind = Kind::token,
                 .reason = "ids or codes, since they repeat too often for times",
                 .holds_codes = true};
  }
  Guess guess = guess_time_parts(times, format, classes);
  if (may_be_ids) {
    guess.time.parts.value = true;
    guess.use = Guess::Use::feature;
    guess.reason = "gives " + guess.time.parts.describe();
  }
  return guess;
}

Guess guess_time_parts(const ColumnValues& column, TimeFormat format, RowClasses classes) {
  const auto numbers = std::ranges::count_if(
      column.values, [](const ColumnValues::Value& value) { return !std::isnan(value.number); });
  const double span =
      numbers == 0 ? 0 : column.values[numbers - 1].number - column.values[0].number;
  const double days = span / kSecondsPerDay;
  // In a log that is in order of time, the rows to predict come after all of these. They gain from
  // an hour or a weekday only if the log has been through the cycle, and from the order only that
  // they are like its last part.
  const bool is_event_time = column.follows_rows();
  const bool has_clock = count_distinct(column, hour_of) > 1;
  const std::size_t weekdays = count_distinct(column, weekday_of);
  TimeParts parts{.hour = has_clock && (!is_event_time || days > 0.8),
                  .weekday = weekdays > 1 && (!is_event_time || days >= 6)};
  const bool is_long = days > 28;
  if (is_event_time) {
    parts.order = is_long && order_tells_labels(column, classes);
  } else {
    parts.order = is_long || (!has_clock && (weekdays < 2 || order_tells_labels(column, classes)));
  }
  if (parts == TimeParts{.hour = false, .weekday = false}) {
    return {.kind = Kind::time,
            .reason = "it is a time that rises with the rows, and spans too little to recur",
            .use = Guess::Use::useless,
            .time = {.format = format, .parts = {.hour = has_clock, .order = true}}};
  }
  return {.kind = Kind::time,
          .reason = "gives " + parts.describe(),
          .time = {.format = format, .parts = parts}};
}

}  // namespace rondo::table
