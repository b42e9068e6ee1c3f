// The conventions by which delimited text spells its cells and numbers.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace rondo::io {

/// The separators, in the order that breaks ties: semicolons win over the decimal commas that may
/// stand between them. The colon stands for two of them, as in MovieLens's files.
// It is not `inline`, since Clang 14 then takes its begin and its end from different copies of the
// literal, which AddressSanitizer keeps apart.
constexpr std::string_view kSeparators = "\x01\t;,|:";

/// Returns a separator as it stands in a file.
inline std::string spelling_of(char separator) {
  return separator == ':' ? "::" : std::string(1, separator);
}

/// Says how a column writes fractions. A number such as 1.382 or 1,382 could also be a whole number
/// whose digits are grouped, so it is read only if its mark is known to be the decimal one.
enum class DecimalMark {
  point,           ///< A comma makes a cell no number.
  point_or_comma,  ///< Either is read, as in 2.5 and 2,5. Both 1.382 and 1,382 are refused.
  comma,           ///< This is the same, except that 1,382 is a fraction.
};

struct Dialect {
  char separator = '\t';
  /// Whether a backslash escapes the next character. Without this, it does so only in a row that
  /// makes no sense otherwise.
  bool has_escapes = false;
  /// The mark that all columns with fractions use, if the text has shown one.
  std::optional<DecimalMark> decimal_mark{};

  /// Returns the mark of a column that shows none. Semicolons are usual where commas are decimal.
  DecimalMark usual_mark() const {
    return decimal_mark.value_or(separator == ';' ? DecimalMark::point_or_comma
                                                  : DecimalMark::point);
  }

  bool operator==(const Dialect&) const = default;
};

}  // namespace rondo::io
