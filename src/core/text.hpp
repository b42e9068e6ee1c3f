// Small string functions, most of them for composing messages.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace rondo {

/// Prepares text from the user's input for a message. It adds quotes, cuts the text to 40 bytes,
/// and escapes characters that do not print.
std::string quote(std::string_view text);

/// Returns a count with its noun, as in "1 row" or "25,000 rows".
std::string count_of(std::size_t count, std::string_view noun);

/// Formats ascending numbers as ranges, as in "0-3,8".
std::string describe_numbers(std::span<const int> numbers);

/// Lower-cases ASCII letters.
std::string to_lower(std::string_view text);

/// Returns views of the pieces between the separators. Empty pieces are kept, as in Python's
/// `split`.
std::vector<std::string_view> split_at(std::string_view text, std::string_view separator);

std::string replace_all(std::string text, std::string_view from, std::string_view to);

}  // namespace rondo
