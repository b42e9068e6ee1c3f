// Tells apart the columns whose cells hold several values. Vectors have one length, the items of
// lists recur in other cells, and free text has spaces and hardly repeats.
#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <unordered_set>

#include "core/hash.hpp"
#include "table/cells/lists.hpp"
#include "table/proposal/guesses.hpp"
#include "table/proposal/label_rates.hpp"

namespace rondo::table {
namespace {

/// Whole numbers with more values than a byte has are taken for ids.
constexpr std::size_t kMostLevels = 256;

std::size_t rows_containing(const ColumnValues& column, char c) {
  return column.rows_with(
      [&](const auto& value) { return value.text.find(c) < value.text.size(); });
}

/// What the cells hold if they are read as vectors. The counts are of rows.
struct VectorCensus {
  void add(std::vector<float>& numbers, bool is_bracketed, std::size_t rows) {
    lengths[numbers.size()] += rows;
    bracketed += is_bracketed ? rows : 0;
    std::erase_if(numbers, [](float x) { return std::isnan(x); });
    const auto fractions =
        std::ranges::count_if(numbers, [](float x) { return x != std::floor(x); });
    with_fraction += fractions > 0 ? rows : 0;
    with_fractions += fractions > 1 ? rows : 0;
    if (with_fraction > 0) return;
    std::ranges::sort(numbers);
    with_repeat += std::ranges::adjacent_find(numbers) != numbers.end() ? rows : 0;
    with_negative += !numbers.empty() && numbers.front() < -1 ? rows : 0;
    if (levels.size() <= kMostLevels) levels.insert(numbers.begin(), numbers.end());
  }

  std::map<std::size_t, std::size_t> lengths;
  std::size_t bracketed = 0;
  std::size_t with_fraction = 0;
  std::size_t with_fractions = 0;
  std::size_t with_repeat = 0;
  std::size_t with_negative = 0;
  std::unordered_set<float> levels;
};

std::optional<Guess> guess_vector(const ColumnValues& column, bool may_be_numbers) {
  ListSplitter splitter;
  std::vector<float> numbers;
  VectorCensus census;
  std::size_t others = 0;
  std::size_t rows = 0;
  for (const ColumnValues::Value& value : column.values) {
    const bool is_read = splitter.parse_vector(value.text, numbers).empty();
    if (is_read && numbers.empty()) continue;
    if (is_read && (numbers.size() > 1 || splitter.was_bracketed())) {
      census.add(numbers, splitter.was_bracketed(), value.rows);
      rows += value.rows;
    } else if (!column.are_nearly_all(column.filled - (others += value.rows))) {
      return std::nullopt;
    }
  }
  if (rows == 0) return std::nullopt;
  const auto rows_of = [](const auto& entry) { return entry.second; };
  const auto [length, rows_of_length] = *std::ranges::max_element(census.lengths, {}, rows_of);
  const bool has_fractions = 10 * census.with_fraction > rows;
  // Other lengths among real numbers are mistakes, which reading the column will report.
  const bool has_one_length =
      has_fractions ? 2 * rows_of_length > rows : 50 * rows_of_length >= 49 * rows;
  // Counts, flags and quantised values repeat within a cell, or are negative, as ids seldom are.
  const bool are_levels = census.levels.size() <= kMostLevels &&
                          2 * std::max(census.with_repeat, census.with_negative) > rows;
  const bool may_be_grouped =
      may_be_numbers && census.bracketed == 0 && 2 * census.with_fractions < rows;
  if (!has_one_length || !(has_fractions || are_levels) || may_be_grouped) return std::nullopt;
  return Guess{.kind = Kind::vector, .vector = {.length = length}};
}

/// Returns the number of different items in the cells.
std::size_t count_items(const ColumnValues& column, char separator) {
  ListSplitter splitter;
  std::unordered_set<std::uint64_t> items;
  for (const ColumnValues::Value& value : column.values) {
    splitter.split(value.text, separator);
    for (const std::string_view item : splitter.items()) items.insert(hash_text(item));
  }
  return items.size();
}

/// Whether the rows with some words have other labels than the rest.
bool words_tell_labels(const ColumnValues& column, RowClasses classes) {
  const std::vector<Rate> rates = rates_by_value(column, classes);
  ListSplitter splitter;
  std::map<std::uint64_t, Rate> by_word;
  std::unordered_set<std::uint64_t> in_cell;
  for (std::size_t i = 0; i < rates.size(); ++i) {
    splitter.split_words(column.values[i].text);
    in_cell.clear();
    for (const std::string_view word : splitter.items()) {
      if (in_cell.insert(hash_text(word)).second) by_word[hash_text(word)] += rates[i];
    }
  }
  std::vector<Rate> frequent;
  for (const auto& entry : by_word) {
    if (entry.second.rows >= 10) frequent.push_back(entry.second);
  }
  return differ_from(frequent, total_of(rates).share());
}

Guess guess_free_text(const ColumnValues& column, RowClasses classes) {
  Guess guess{.kind = Kind::bag,
              .reason = "free text, taken as its words",
              .bag = {.separator = ' ', .holds_words = true}};
  if (classes.empty() || words_tell_labels(column, classes)) return guess;
  // Text that often repeats, such as a product's title, still names something.
  if (10 * column.values.size() < 9 * column.filled) return {Kind::token};
  guess.reason = "it is free text whose words tell nothing about the label";
  guess.use = Guess::Use::useless;
  return guess;
}

bool has_capital_or_stop(const ColumnValues::Value& value) {
  return std::ranges::any_of(value.text, [](char c) {
    return (c >= 'A' && c <= 'Z') || c == '.' || c == ',' || c == '!' || c == '?';
  });
}

}  // namespace

std::optional<Guess> guess_several_values(const ColumnValues& column, RowClasses classes,
                                          bool may_be_numbers) {
  if (std::optional<Guess> vector = guess_vector(column, may_be_numbers)) return vector;
  const auto list = [](char separator) {
    return Guess{.kind = Kind::bag, .bag = {.separator = separator}};
  };
  ListSplitter splitter;
  const std::size_t bracketed = column.rows_with([&](const ColumnValues::Value& value) {
    splitter.split(value.text, ',');
    return splitter.was_bracketed();
  });
  if (2 * bracketed > column.filled) return list(',');

  const std::size_t cells = column.values.size();
  const bool is_prose = 2 * rows_containing(column, ' ') > column.filled && cells >= kEnoughRows &&
                        2 * cells > column.filled;
  for (const char separator : {'\x02', '|', '^', ';', ',', ' '}) {
    const std::size_t rows = rows_containing(column, separator);
    if (rows > 0 && separator == '\x02') return list(separator);  // Hive joins items with it.
    if (100 * rows < column.filled) continue;
    if ((separator == '|' || separator == '^') && (!is_prose || 2 * rows > column.filled)) {
      return list(separator);
    }
    // The other separators also occur in names, numbers and sentences.
    const std::size_t recurrence = separator == ' ' ? 2 : 1;
    if (may_be_numbers || recurrence * count_items(column, separator) >= cells) continue;
    if (separator != ' ' || !is_prose ||
        2 * column.rows_with(has_capital_or_stop) < column.filled) {
      return list(separator);
    }
  }
  if (is_prose && !may_be_numbers) return guess_free_text(column, classes);
  return std::nullopt;
}

char guess_separator(const ColumnValues& column) {
  // An earlier one wins unless it is far rarer, since the later ones also occur inside values.
  constexpr std::array separators{'\x02', '|', '^', ';', ',', ' '};
  std::array<std::size_t, separators.size()> rows{};
  std::ranges::transform(separators, rows.begin(),
                         [&](char c) { return rows_containing(column, c); });
  const std::size_t most = std::ranges::max(rows);
  if (most == 0) return '|';
  return separators[std::ranges::find_if(rows,
                                         [&](std::size_t count) { return 2 * count >= most; }) -
                    rows.begin()];
}

}  // namespace rondo::table
