// The first lines of a file, from which its layout or its schema is worked out.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace rondo::table {

inline constexpr std::size_t kMaxTitleLines = 20;

struct Separator {
  char mark;
  std::string_view name;
};
/// Where two fit, the earlier wins: semicolons over the decimal commas between them.
inline constexpr std::array<Separator, 4> kSeparators{
    {{'\t', "tab"}, {';', "semicolon"}, {',', "comma"}, {'|', "bar"}}};

struct Head {
  struct Line {
    std::string_view text;
    std::size_t number;  ///< From 1.
    std::size_t end;     ///< The offset of the next line.
  };

  /// Throws unless `text`, which must outlive this, holds a line of text.
  Head(std::string file_name, std::string_view text, bool is_whole_file);

  /// The file and the number of the first of `lines`, for messages.
  std::string place() const;
  /// Throws if the first line is in a format whose values are no longer raw.
  void refuse_encoded_formats() const;

  std::string file;
  std::size_t start;        ///< After any byte order mark.
  std::vector<Line> lines;  ///< Those that are not blank.
};

}  // namespace rondo::table
