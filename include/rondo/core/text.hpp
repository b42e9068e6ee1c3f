#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace rondo {

/// Users' text for a message: in quotes, shortened, with control characters spelled out.
std::string quote(std::string_view text);

/// "1 row", "25,000 rows".
std::string count_of(std::size_t count, std::string_view noun);

/// Lower-cases ASCII letters.
std::string to_lower(std::string_view text);

std::string replace_all(std::string text, std::string_view from, std::string_view to);

}  // namespace rondo
