#include "table/cells/times.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include <fmt/format.h>

#include "core/text.hpp"

namespace rondo::table {
namespace {

namespace chrono = std::chrono;

constexpr io::Number kNoTime{0, "is not a date or a time"};
constexpr std::array<std::string_view, 12> kMonths{"january",   "february", "march",    "april",
                                                   "may",       "june",     "july",     "august",
                                                   "september", "october",  "november", "december"};
constexpr std::array<std::string_view, 7> kWeekdays{"monday", "tuesday",  "wednesday", "thursday",
                                                    "friday", "saturday", "sunday"};
constexpr std::array<std::string_view, 8> kFillers{"z", "utc", "gmt", "st", "nd", "rd", "th", "at"};

bool is_ascii_digit(char c) { return c >= '0' && c <= '9'; }
bool is_ascii_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

/// Removes the characters that pass the test from the front of `text`, and returns them.
std::string_view take_while(std::string_view& text, bool (*test)(char)) {
  const std::string_view run(text.begin(), std::ranges::find_if_not(text, test));
  text.remove_prefix(run.size());
  return run;
}

/// Returns the value of up to `count` digits from `first` on, or 0 if there are none.
int digits_at(std::string_view digits, std::size_t first = 0, std::size_t count = 4) {
  int value = 0;
  for (const char c : digits.substr(std::min(first, digits.size()), count)) {
    value = 10 * value + (c - '0');
  }
  return value;
}

/// Two digits stand for 1969 to 2068, as in POSIX.
int year_in(std::string_view digits) {
  const int year = digits_at(digits);
  if (digits.size() == 4) return year;
  return year + (year < 69 ? 2000 : 1900);
}

struct Clock {
  /// Reads HHMMSS, whose last pairs may be missing.
  static Clock compact(std::string_view digits) {
    return {digits_at(digits, 0, 2), digits_at(digits, 2, 2), digits_at(digits, 4, 2)};
  }

  int hour = 0;
  int minute = 0;
  int second = 0;
  int offset_minutes = 0;
};

io::Number seconds_at(int year, int month, int day, const Clock& clock) {
  if (month > 12 || day > 31 || clock.hour > 23 || clock.minute > 59 || clock.second > 60) {
    return kNoTime;
  }
  const chrono::year_month_day date = chrono::year(year) / month / day;
  if (!date.ok()) return kNoTime;
  const chrono::sys_seconds time = chrono::sys_days(date) + chrono::hours(clock.hour) +
                                   chrono::minutes(clock.minute - clock.offset_minutes) +
                                   chrono::seconds(clock.second);
  return {static_cast<double>(time.time_since_epoch().count()), {}};
}

io::Number read_compact(std::string_view digits, std::size_t year_digits) {
  return seconds_at(year_in(digits.substr(0, year_digits)), digits_at(digits, year_digits, 2),
                    digits_at(digits, year_digits + 2, 2),
                    Clock::compact(digits.substr(year_digits + 4)));
}

/// The unit is the largest in which the count comes before the year 2286.
io::Number read_epoch(std::int64_t count) {
  constexpr std::int64_t most_seconds = 10'000'000'000;
  std::int64_t unit = 1;
  while (count / unit >= most_seconds || count / unit <= -most_seconds) unit *= 1000;
  const std::int64_t seconds = count / unit - (count % unit < 0 ? 1 : 0);
  return {static_cast<double>(seconds), {}};
}

/// Returns nothing if the cell is no number.
std::optional<io::Number> read_number(std::string_view cell, TimeFormat format) {
  const char* const last = cell.data() + cell.size();
  std::int64_t count = 0;
  const auto [end, error] = std::from_chars(cell.data(), last, count);
  if (error != std::errc()) return std::nullopt;
  if (end != last) {
    double value = 0;
    const std::from_chars_result real = std::from_chars(cell.data(), last, value);
    if (real.ptr != last) return std::nullopt;
    if (real.ec != std::errc() || std::abs(value) >= 0x1p63) return kNoTime;
    count = static_cast<std::int64_t>(std::floor(value));
  }
  if (count <= 0) return read_epoch(count);
  if (count < 100'000) {
    return io::Number{0, "may count days, as spreadsheets do; write it as in 2024-12-31"};
  }
  const fmt::format_int text(count);
  const std::string_view digits(text.data(), text.size());
  if (format == TimeFormat::yymmddhh && digits.size() <= 8) {
    return read_compact(fmt::format("{:08}", count), 2);
  }
  const bool has_century = digits.starts_with("19") || digits.starts_with("20");
  const bool has_hour = format == TimeFormat::yyyymmddhh && digits.size() == 10;
  if (has_century && (digits.size() == 8 || digits.size() == 14 || has_hour)) {
    return read_compact(digits, 4);
  }
  if (has_century && digits.size() == 12) {
    if (const io::Number time = read_compact(digits, 4); time.problem.empty()) return time;
  }
  return read_epoch(count);
}

/// Collects the parts of a written time in whatever order they come, and then puts them together.
class WrittenTime {
 public:
  explicit WrittenTime(std::string_view cell) : rest_(cell) {}

  io::Number read(TimeFormat format) && {
    while (!rest_.empty()) {
      if (!take_part()) return kNoTime;
    }
    if (count_ == 0 && month_ == 0 && clock_) return seconds_at(1970, 1, 1, *clock_);
    const Clock clock = clock_.value_or(Clock());
    const auto [first, second, third] = numbers_;
    if (count_ == 2 && month_ > 0) {
      const auto [day, year] =
          first.size() == 4 ? std::pair(second, first) : std::pair(first, second);
      if (day.size() > 2 || year.size() == 1) return kNoTime;
      return seconds_at(year_in(year), month_, digits_at(day), clock);
    }
    if (count_ != 3 || month_ > 0 || second.size() > 2) return kNoTime;
    if (first.size() <= 2) return with_year_last(format, clock);
    // MySQL writes an unknown date in this way.
    if (first == "0000") return {std::numeric_limits<double>::quiet_NaN(), {}};
    return seconds_at(year_in(first), digits_at(second), digits_at(third), clock);
  }

 private:
  io::Number with_year_last(TimeFormat format, const Clock& clock) const {
    // With a short year, only slashes tell a date from a version or a code.
    if (numbers_[2].size() != 4 && (numbers_[2].size() != 2 || mark_ != '/')) return kNoTime;
    const int year = year_in(numbers_[2]);
    const int first = digits_at(numbers_[0]);
    const int second = digits_at(numbers_[1]);
    const io::Number day_first = seconds_at(year, second, first, clock);
    const io::Number month_first = seconds_at(year, first, second, clock);
    if (!day_first.problem.empty() && !month_first.problem.empty()) return kNoTime;
    if (format == TimeFormat::month_first) {
      if (month_first.problem.empty()) return month_first;
      return {0, "has the day first, but the schema says that the month is first"};
    }
    if (format == TimeFormat::day_first) {
      if (day_first.problem.empty()) return day_first;
      return {0, "has the month first, but the schema says that the day is first"};
    }
    if (!day_first.problem.empty()) return month_first;
    // Wherever dates are written with points, the day comes before the month.
    if (!month_first.problem.empty() || first == second || mark_ == '.') return day_first;
    return {0,
            "may have the day or the month first; write it as in 2024-12-31, or give the column "
            R"(format = "day-first" or "month-first" in the schema)"};
  }

  // These return false at anything that no time has.

  bool take_part() {
    const char next = rest_.front();
    if (is_ascii_digit(next)) return take_digits();
    if (is_ascii_letter(next)) return take_word(to_lower(take_while(rest_, is_ascii_letter)));
    rest_.remove_prefix(1);
    if (clock_ && (next == '+' || next == '-')) return take_offset(next == '-' ? -1 : 1);
    if (count_ == 1) mark_ = next;
    return std::string_view(" ,./-:").find(next) != std::string_view::npos;
  }

  bool take_digits() {
    const std::string_view digits = take_while(rest_, is_ascii_digit);
    const bool has_colon = digits.size() <= 2 && rest_.starts_with(':');
    if (has_colon || (count_ == 3 && follows_t_)) return take_clock(digits);
    if (digits.size() == 8 && count_ == 0) {
      numbers_ = {digits.substr(0, 4), digits.substr(4, 2), digits.substr(6)};
      count_ = 3;
      return true;
    }
    if (count_ == numbers_.size() || digits.size() == 3 || digits.size() > 4) return false;
    numbers_[count_++] = digits;
    return true;
  }

  bool take_clock(std::string_view first) {
    if (clock_ || first.size() > 6) return false;
    Clock& clock = clock_.emplace(Clock::compact(first));
    for (int* const part : {&clock.minute, &clock.second}) {
      if (!rest_.starts_with(':')) break;
      rest_.remove_prefix(1);
      const std::string_view digits = take_while(rest_, is_ascii_digit);
      if (digits.size() != 2) return false;
      *part = digits_at(digits);
    }
    if (rest_.starts_with('.') || rest_.starts_with(',')) {
      rest_.remove_prefix(1);
      take_while(rest_, is_ascii_digit);
    }
    return true;
  }

  bool take_offset(int sign) {
    const std::string_view digits = take_while(rest_, is_ascii_digit);
    Clock offset = Clock::compact(digits);
    if (rest_.starts_with(':')) {
      rest_.remove_prefix(1);
      offset.minute = digits_at(take_while(rest_, is_ascii_digit));
    }
    clock_->offset_minutes = sign * (60 * offset.hour + offset.minute);
    return !digits.empty() && digits.size() <= 4 && offset.hour <= 14 && offset.minute < 60;
  }

  bool take_word(const std::string& word) {
    if (word == "t") return !std::exchange(follows_t_, true);
    if (word == "am" || word == "pm") {
      if (!clock_ || clock_->hour > 12) return false;
      clock_->hour = clock_->hour % 12 + (word == "pm" ? 12 : 0);
      return true;
    }
    const auto is_short_for = [&](std::string_view name) {
      return word.size() >= 3 && name.starts_with(word);
    };
    if (const auto* month = std::ranges::find_if(kMonths, is_short_for); month != kMonths.end()) {
      return std::exchange(month_, static_cast<int>(month - kMonths.begin()) + 1) == 0;
    }
    return std::ranges::any_of(kWeekdays, is_short_for) || std::ranges::count(kFillers, word) > 0;
  }

  std::string_view rest_;
  std::array<std::string_view, 3> numbers_;  // Those of the date, each of 1, 2 or 4 digits.
  std::size_t count_ = 0;
  char mark_ = '\0';  // What follows the first number.
  int month_ = 0;     // From 1, if the month has a name.
  bool follows_t_ = false;
  std::optional<Clock> clock_;
};

chrono::sys_seconds time_point_of(double seconds) {
  return chrono::sys_seconds(chrono::seconds(static_cast<std::int64_t>(seconds)));
}

}  // namespace

const std::map<std::string, TimeFormat>& time_formats() {
  static const std::map<std::string, TimeFormat> names{{"automatic", TimeFormat::automatic},
                                                       {"day-first", TimeFormat::day_first},
                                                       {"month-first", TimeFormat::month_first},
                                                       {"yymmddhh", TimeFormat::yymmddhh},
                                                       {"yyyymmddhh", TimeFormat::yyyymmddhh}};
  return names;
}

const std::string& name_of(TimeFormat format) {
  const auto format_of = [](const auto& entry) { return entry.second; };
  return std::ranges::find(time_formats(), format, format_of)->first;
}

io::Number parse_time(std::string_view cell, TimeFormat format) {
  if (const std::optional<io::Number> time = read_number(cell, format)) return *time;
  return WrittenTime(cell).read(format);
}

int hour_of(double seconds) {
  const chrono::sys_seconds time = time_point_of(seconds);
  return static_cast<int>((time - chrono::floor<chrono::days>(time)) / chrono::hours(1));
}

int weekday_of(double seconds) {
  const chrono::weekday day(chrono::floor<chrono::days>(time_point_of(seconds)));
  return static_cast<int>(day.iso_encoding()) - 1;
}

std::string format_time(double seconds) {
  const chrono::sys_seconds time = time_point_of(seconds);
  const chrono::sys_days day = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date(day);
  std::string text = fmt::format("{:04}-{:02}-{:02}", int{date.year()}, unsigned{date.month()},
                                 unsigned{date.day()});
  if (time == day) return text;
  const chrono::hh_mm_ss clock(time - day);
  return fmt::format("{} {:02}:{:02}:{:02}", text, clock.hours().count(), clock.minutes().count(),
                     clock.seconds().count());
}

}  // namespace rondo::table
