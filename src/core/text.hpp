#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace rondo {

/// Users' text for a message: in quotes, shortened, with control characters spelled out.
std::string quote(std::string_view text);

/// "1 row", "25,000 rows".
std::string count_of(std::size_t count, std::string_view noun);

/// "0-3,8" for ascending numbers.
std::string describe_numbers(std::span<const int> numbers);

/// Lower-cases ASCII letters.
std::string to_lower(std::string_view text);

/// The pieces between the separators; one more than there are of those.
std::vector<std::string_view> split_at(std::string_view text, std::string_view separator);

std::string replace_all(std::string text, std::string_view from, std::string_view to);

}  // namespace rondo
