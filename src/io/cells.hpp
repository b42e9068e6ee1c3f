// A line of a delimited file as cells, and a cell as a number.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace rondo::io {

/// Without the spaces around it, no-break ones too.
std::string_view trim(std::string_view text);

/// Follows RFC 4180 within a line, and drops spaces around a cell, inside its quotes too. If the
/// separator is a space, several count as one.
class CellSplitter {
 public:
  explicit CellSplitter(char separator) : separator_(separator) {}

  /// `line` has no line feed. Returns what is wrong with it, or empty text if nothing is.
  std::string_view split(std::string_view line);

  /// Those of the last line. They point into it, or into the splitter.
  std::span<const std::string_view> cells() const { return {cells_.data(), count_}; }
  /// Whether the last line was its cells and separators, and nothing else.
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

/// Text as a cell between tabs: in quotes, if it holds a tab or a quote.
std::string as_cell(const std::string& text);

/// Where the text of a file that begins with `head` starts: after any byte order mark. Throws if it
/// is no UTF-8 text.
std::size_t start_of_text(std::string_view head, const std::string& file);

/// Whether a line holds only separators, spaces and quotes, as a spreadsheet's empty rows do.
bool is_blank(std::string_view line, char separator);

struct Number {
  double value = 0;
  std::string_view problem;  ///< Empty, or words to follow the cell in a message.
};

Number parse_any_number(std::string_view cell, char separator);

/// Reads a number within float's range from a cell that is not empty. Files with semicolons come
/// from places that write decimal commas, so there both marks are read, unless one may group
/// digits.
inline Number parse_number(std::string_view cell, char separator) {
  constexpr std::size_t exact_digits = 15;
  std::uint64_t value = 0;
  bool is_count = cell.size() <= exact_digits;
  for (const char c : cell) {
    const auto digit = static_cast<unsigned char>(c - '0');
    is_count &= digit < 10;
    value = value * 10 + digit;
  }
  if (is_count) return {static_cast<double>(static_cast<std::int64_t>(value)), {}};
  return parse_any_number(cell, separator);
}

}  // namespace rondo::io
