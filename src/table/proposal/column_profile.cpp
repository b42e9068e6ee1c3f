#include "table/proposal/column_profile.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <limits>
#include <set>

#include <fmt/ranges.h>

#include "core/text.hpp"
#include "table/column_names.hpp"
#include "table/row_parser.hpp"

namespace rondo::table {
namespace {

/// Fewer rows than this show no pattern that chance would not.
constexpr std::size_t kEnoughRows = 20;
/// A double holds every whole number of this many digits exactly.
constexpr std::size_t kExactDigits = 15;

constexpr std::array<std::string_view, 5> kWeightNames{"weight", "sampleweight", "rowweight",
                                                       "exampleweight", "instanceweight"};
constexpr std::array<std::string_view, 6> kIdWords{"id", "uid", "uuid", "key", "index", "unnamed"};
constexpr std::array<std::string_view, 14> kCodeWords{"id",   "ids",      "uid", "key",      "code",
                                                      "type", "cat",      "zip", "category", "hash",
                                                      "kind", "postcode", "ip",  "c"};

/// Splits a name into lower-case words: "adID2" and "ad_id" both give "ad" and "id".
std::vector<std::string> words_of(std::string_view name) {
  std::vector<std::string> words;
  unsigned char last = 0;
  for (const unsigned char c : name) {
    if (std::isalpha(c) != 0) {
      const bool is_hump = std::isupper(c) != 0 && std::islower(last) != 0;
      if (std::isalpha(last) == 0 || is_hump) words.emplace_back();
      words.back() += static_cast<char>(std::tolower(c));
    }
    last = c;
  }
  return words;
}

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

/// Whether a cell is a number, even in a spelling that Rondo refuses, such as "$1,250.50" and
/// "2,5%". Taking those for tokens would hide the mistake.
bool is_meant_as_number(std::string_view cell) {
  std::string text(cell);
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

}  // namespace

ColumnProfile::ColumnProfile(std::string name, std::span<const std::string> cells,
                             io::DecimalMark decimal_mark,
                             std::span<const std::string> missing_values)
    : name_(std::move(name)) {
  for (std::string_view cell : cells) {
    if (std::ranges::count(missing_values, cell) > 0) cell = {};
    if (io::looks_missing(cell)) {
      if (std::ranges::count(marks_, cell) == 0) marks_.push_back(cell);
      cell = {};
    }
    cells_.push_back(cell);
    const io::Number number = io::parse_number(cell, decimal_mark);
    const bool is_number = !cell.empty() && number.problem.empty();
    numbers_.push_back(is_number ? number.value : std::numeric_limits<double>::quiet_NaN());
    if (cell.empty()) continue;
    ++counts_[cell];
    ++filled_;
  }
}

template <class Test>
std::size_t ColumnProfile::rows_with(const Test& test) const {
  std::size_t rows = 0;
  for (const auto& [value, count] : counts_) rows += test(value) ? count : 0;
  return rows;
}

bool ColumnProfile::is_named(std::span<const std::string_view> words) const {
  const std::vector<std::string> own = words_of(name_);
  return !own.empty() && std::ranges::count(words, own.back()) > 0;
}

bool ColumnProfile::is_unique() const {
  return counts_.size() == cells_.size() && cells_.size() >= kEnoughRows;
}

bool ColumnProfile::is_hexadecimal(std::size_t digits) const {
  return filled_ > 0 && filled_ == rows_with([&](std::string_view value) {
                          const auto is_hex = [](unsigned char c) { return std::isxdigit(c) != 0; };
                          return value.size() == digits && std::ranges::all_of(value, is_hex);
                        });
}

/// A few other values among many numbers count as mistakes, which reading the log will report.
bool ColumnProfile::holds_numbers() const {
  // 12345678 and 1234e567 are numbers only by chance, beside 1234a567.
  const std::size_t length = counts_.begin()->first.size();
  if (length >= 4 && is_hexadecimal(length) && rows_with(is_digits) < filled_) return false;
  std::size_t other_rows = 0;
  std::size_t other_values = 0;
  for (const auto& [value, count] : counts_) {
    if (is_meant_as_number(value)) continue;
    other_rows += count;
    ++other_values;
  }
  return 50 * other_rows <= filled_ && (other_rows <= 1 || 10 * other_values <= counts_.size());
}

std::optional<char> ColumnProfile::bag_separator() const {
  for (const char separator : {'|', '^', ';', ',', ' '}) {
    const auto has_it = [&](std::string_view value) {
      return value.find(separator) < value.size();
    };
    if (100 * rows_with(has_it) < filled_) continue;
    if (separator == '|' || separator == '^') return separator;
    // The other separators also occur in names and numbers. In a list, the same pieces recur in
    // other cells.
    std::set<std::string_view> all;
    std::vector<std::string_view> pieces;
    for (const auto& entry : counts_) {
      split_bag(entry.first, separator, pieces);
      all.insert(pieces.begin(), pieces.end());
    }
    const std::size_t recurrence = separator == ' ' ? 2 : 1;
    if (recurrence * all.size() < counts_.size() && !holds_numbers()) return separator;
  }
  return std::nullopt;
}

Guess ColumnProfile::guess_for_numbers() const {
  if (is_among(name_, kWeightNames) &&
      std::ranges::all_of(numbers_, [](double x) { return x >= 0; })) {
    return {Kind::weight, "by its name"};
  }
  std::vector<double> values = numbers_;
  std::erase_if(values, [](double x) { return std::isnan(x); });
  const bool are_whole = std::ranges::all_of(values, [](double x) { return x == std::floor(x); });
  if (values.empty() || !are_whole) return {Kind::number, ""};

  const bool has_code_digits = 0 < rows_with([](std::string_view value) {
                                 return is_digits(value) && (value.size() > kExactDigits ||
                                                             (value[0] == '0' && value != "0"));
                               });
  const bool rises = filled_ >= kEnoughRows && std::ranges::is_sorted(values);
  if (is_unique() && (rises || has_code_digits || is_named(kIdWords))) {
    return {Kind::id, "no two rows share a value"};
  }
  const auto codes = [](const std::string& why) {
    return Guess{.kind = Kind::token, .reason = "codes, " + why, .holds_codes = true};
  };
  if (has_code_digits) return codes("by their digits");
  if (is_named(kCodeWords)) return codes("by the name");
  if (rises && 2 * counts_.size() > filled_) {
    return {Kind::ignored, "it rises with the rows, as a time does"};
  }
  const auto [least, most] = std::ranges::minmax(values);
  const bool is_one_length = least >= 1000 && int(std::log10(least)) == int(std::log10(most));
  if (is_one_length && kEnoughRows * counts_.size() <= filled_) {
    return codes("since they are few and of one length");
  }
  return {Kind::number, ""};
}

Guess ColumnProfile::guess() const {
  if (filled_ == 0) return {Kind::ignored, "it is empty"};
  if (const auto separator = bag_separator()) return {Kind::bag, "", *separator};
  if (holds_numbers()) return guess_for_numbers();
  if (is_unique()) return {Kind::id, "no two rows share a value"};
  return {Kind::token, ""};
}

bool ColumnProfile::gives_away(Labels labels) const {
  struct Class {
    std::size_t rows = 0;
    std::size_t empty = 0;
    std::set<std::string_view> values;
    std::size_t numbers = 0;
    double least = std::numeric_limits<double>::infinity();
    double most = -least;
  };
  std::array<Class, 2> classes;
  for (std::size_t row = 0; row < labels.size(); ++row) {
    if (!labels[row]) continue;
    Class& own = classes[labels[row] == true ? 1 : 0];
    ++own.rows;
    own.empty += cells_[row].empty() ? 1 : 0;
    own.values.insert(cells_[row]);
    own.numbers += std::isnan(numbers_[row]) ? 0 : 1;
    own.least = std::min(own.least, numbers_[row]);
    own.most = std::max(own.most, numbers_[row]);
  }
  const auto splits = [](const Class& a, const Class& b) {
    const bool by_presence = a.empty == a.rows && b.empty == 0;
    const bool by_size = a.numbers == a.rows && b.numbers == b.rows && a.most < b.least;
    const bool by_value =
        5 * a.values.size() <= a.rows && 5 * b.values.size() <= b.rows &&
        std::ranges::none_of(a.values, [&](auto value) { return b.values.contains(value); });
    return a.rows >= kEnoughRows && b.rows >= kEnoughRows && (by_presence || by_size || by_value);
  };
  return splits(classes[0], classes[1]) || splits(classes[1], classes[0]);
}

std::string ColumnProfile::describe() const {
  std::vector<std::pair<std::string_view, std::size_t>> frequent(std::min(counts_.size(), 3UL));
  std::ranges::partial_sort_copy(counts_, frequent, [](const auto& a, const auto& b) {
    return a.second != b.second ? a.second > b.second : a.first < b.first;
  });
  std::string text = count_of(counts_.size(), "value");
  for (std::size_t i = 0; i < frequent.size(); ++i) {
    text += (i == 0 ? ": " : ", ") + quote(frequent[i].first);
  }
  return counts_.size() > frequent.size() ? text + ", ..." : text;
}

}  // namespace rondo::table
