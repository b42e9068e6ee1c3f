#include "table/proposal/column_profile.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "core/text.hpp"
#include "io/toml.hpp"
#include "table/cells/amounts.hpp"
#include "table/cells/tokens.hpp"
#include "table/proposal/guesses.hpp"

namespace rondo::table {
namespace {

using Value = ColumnValues::Value;

/// Whether a value is a number, even in a spelling that Rondo refuses, such as "1,250" and
/// "1 250 €". Taking those for tokens would hide the mistake.
bool is_meant_as_number(const Value& value) {
  if (!std::isnan(value.number)) return true;
  if (value.text.size() > 100) return false;
  std::string text(value.text);
  for (const std::string_view sign : {"$", "%", "€", "£"}) text = replace_all(text, sign, "");
  text = replace_all(std::string(io::trim(text)), "\xC2\xA0", " ");
  for (std::size_t at = text.size(); at-- > 1;) {
    const std::size_t end = std::min(text.find_first_not_of("0123456789", at + 1), text.size());
    const bool groups = std::string_view(",.' ").find(text[at]) != std::string_view::npos &&
                        end > at + 1 && (end - at - 1) % 3 == 0;
    if (groups) text.erase(at, 1);
  }
  std::ranges::replace(text, ',', '.');
  return !text.empty() && io::parse_number(text).problem != "is not a number";
}

/// A few other values among many numbers count as mistakes, which reading the table will report.
bool holds_numbers(const ColumnValues& column) {
  // 12345678 and 1234e567 are numbers only by chance, beside 1234a567.
  const std::size_t length = column.values.front().text.size();
  const auto has_letter = [](const Value& value) {
    return value.text.find_first_not_of("0123456789") != std::string_view::npos;
  };
  if (length >= 4 && column.is_hexadecimal(length) && column.rows_with(has_letter) > 0)
    return false;
  std::size_t other_rows = 0;
  std::size_t other_values = 0;
  for (const Value& value : column.values) {
    if (is_meant_as_number(value)) continue;
    other_rows += value.rows;
    ++other_values;
    if (!column.are_nearly_all(column.filled - other_rows)) return false;
  }
  return other_rows <= 1 || 10 * other_values <= column.values.size();
}

/// Returns the words that recur, if they are few beside the column's other values.
std::vector<std::string> few_recurring_words(const ColumnValues& column) {
  constexpr std::size_t longest = 40;
  std::vector<std::string> words;
  for (const Value& value : column.values) {
    if (value.rows < 2 || value.text.size() > longest || !is_word(value.text) ||
        !io::is_utf8(value.text) || is_meant_as_number(value)) {
      continue;
    }
    words.emplace_back(value.text);
    if (words.size() > kMostMissingWords || 10 * words.size() > column.values.size()) return {};
  }
  return words;
}

bool holds_booleans(const ColumnValues& column) {
  std::string letters;
  for (const Value& value : column.values) {
    if (!parse_boolean(value.text)) return false;
    if (value.text.size() == 1) letters += to_lower(value.text);
  }
  // Both t and y, or both f and n, are more likely the initials of different categories.
  const auto has = [&](char letter) { return letters.find(letter) != std::string::npos; };
  return !(has('t') && has('y')) && !(has('f') && has('n'));
}

std::string most_frequent(const ColumnValues& column) {
  std::vector<Value> frequent(std::min<std::size_t>(column.values.size(), 3));
  std::ranges::partial_sort_copy(column.values, frequent, [](const Value& a, const Value& b) {
    return a.rows != b.rows ? a.rows > b.rows : a.text < b.text;
  });
  std::string text = count_of(column.values.size(), "value");
  std::size_t shown = 0;
  for (const std::size_t room = text.size() + 40; shown < frequent.size() && text.size() < room;) {
    text += (shown == 0 ? ": " : ", ") + quote(frequent[shown].text);
    ++shown;
  }
  return column.values.size() > shown ? text + ", ..." : text;
}

}  // namespace

ColumnProfile::ColumnProfile(io::Cells cells, io::DecimalMark decimal_mark,
                             std::span<const std::string> missing_values)
    : values_(cells, decimal_mark, missing_values), written_times_(read_written_times(values_)) {
  if (written_times_) return;
  std::vector<std::string> words = few_recurring_words(values_);
  if (words.empty()) return;
  std::vector<std::string> markers = words;
  markers.insert(markers.end(), missing_values.begin(), missing_values.end());
  ColumnValues numbers(cells, decimal_mark, markers);
  if (!holds_numbers(numbers)) return;
  values_ = std::move(numbers);
  missing_words_ = std::move(words);
}

Guess ColumnProfile::guess(RowClasses classes, bool is_whole) const {
  if (values_.filled == 0) return {Kind::token, "it is empty", Guess::Use::useless};
  Guess guess = guess_kind(classes, is_whole);
  if (values_.values.front().rows == values_.rows.size() && values_.filled >= kEnoughRows) {
    guess.reason = "it has one value";
    guess.use = Guess::Use::useless;
  }
  return guess;
}

Guess ColumnProfile::guess_kind(RowClasses classes, bool is_whole) const {
  if (written_times_) return guess_time_parts(values_, *written_times_, classes);
  if (holds_booleans(values_)) return {.kind = Kind::token, .holds_booleans = true};
  const bool may_be_numbers = holds_numbers(values_);
  if (std::isnan(values_.values.back().number)) {
    const std::optional<Guess> several = guess_several_values(values_, classes, may_be_numbers);
    if (several) return *several;
  }
  if (may_be_numbers) return guess_numbers(values_, classes, is_whole);
  if (!names_rows(values_, is_whole)) return {Kind::token};
  const bool is_unique = values_.values.size() == values_.filled;
  return {Kind::token, is_unique ? "no two rows share a value" : "hardly any rows share a value",
          Guess::Use::id};
}

std::string ColumnProfile::describe(const Guess& guess) const {
  const auto is_number = [](const Value& value) { return !std::isnan(value.number); };
  const std::size_t numbers = std::ranges::count_if(values_.values, is_number);
  std::string text;
  if (guess.kind == Kind::vector) {
    text = count_of(guess.vector.length, "number") + " in each row";
  } else if (guess.kind == Kind::time && numbers > 0) {
    const auto time_at = [&](std::size_t i) {
      const Value& value = values_.values[i];
      return format_time(written_times_ ? value.number
                                        : parse_time(value.text, guess.time.format).value);
    };
    text = fmt::format("from {} to {}", time_at(0), time_at(numbers - 1));
  } else if (guess.kind == Kind::number && numbers > 0) {
    text = fmt::format("{} from {:.10g} to {:.10g}", count_of(numbers, "value"),
                       values_.values.front().number, values_.values[numbers - 1].number);
  } else {
    text = most_frequent(values_);
  }
  const std::size_t rows = values_.rows.size();
  if (values_.filled == rows) return text;
  const std::size_t percent = 100 * (rows - values_.filled) / rows;
  text += percent == 0 ? "; a few empty" : fmt::format("; {}% empty", percent);
  for (const std::string& word : missing_words_) text += " or " + quote(word);
  const bool has_gaps_in_words = !missing_words_.empty() && guess.kind != Kind::token;
  return has_gaps_in_words ? text + ", which counts as missing" : text;
}

}  // namespace rondo::table
