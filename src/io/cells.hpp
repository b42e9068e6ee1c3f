// Splits a line of delimited text into cells, and parses a cell as a number. Lines without quotes
// or spaces, and cells that are plain digits, take fast paths, since click logs consist of those.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/dialect.hpp"

namespace rondo::io {

using Cells = std::span<const std::string_view>;

/// Returns the text without the spaces around it, including no-break spaces.
std::string_view trim(std::string_view text);

/// Follows RFC 4180 within a line, and drops spaces around a cell, inside its quotes too. If the
/// separator is a space, several count as one.
class CellSplitter {
 public:
  explicit CellSplitter(char separator) : separator_(separator) {}

  /// `line` has no line feed. Returns what is wrong with it, or empty text if nothing is.
  std::string_view split(std::string_view line);

  /// Returns the cells of the last line. They point into that line or into the splitter.
  Cells cells() const { return {cells_.data(), count_}; }
  /// Whether the last line had no quotes, spaces, control characters or bytes beyond ASCII.
  bool was_plain() const { return was_plain_; }

 private:
  void split_plain(std::string_view line);
  std::string_view split_with_quotes(std::string_view line);

  char separator_;
  bool was_plain_ = true;
  std::vector<std::string_view> cells_;
  std::size_t count_ = 0;
  std::string unquoted_;
};

/// Returns text as a cell of a tab-separated file, which is in quotes if it holds a tab or a quote.
std::string as_cell(const std::string& text);

/// Returns the length of any byte order mark in `head`, the first bytes of a file. Throws if they
/// show that the file is not UTF-8 text.
std::size_t start_of_text(std::string_view head, const std::string& file);

/// Whether a line holds only separators, spaces and quotes, as a spreadsheet's empty rows do.
bool is_blank(std::string_view line, char separator);

/// Whether a cell is one of the usual markers of a missing value, such as NA.
bool looks_missing(std::string_view cell);

/// Splits a cell that holds a list, and puts the values that are not empty in `values`. With
/// `allows_brackets`, the list may be spelled as Python and JSON do: ['a', 'b'].
void split_list(std::string_view cell, std::string_view separator, bool allows_brackets,
                std::vector<std::string_view>& values);

struct Number {
  double value = 0;
  std::string_view problem;  ///< If parsing failed, the words to follow the cell in a message.
};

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
