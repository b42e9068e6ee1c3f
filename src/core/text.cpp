#include "core/text.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace rondo {

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 40;
  std::string result = "'";
  const std::string_view shown = text.substr(0, longest);
  // fmt escapes bytes that are no UTF-8, and characters that do not print.
  const bool prints = fmt::format("{:?}", shown).size() == shown.size() + 2;
  for (const unsigned char c : shown) {
    const bool is_escaped = !prints && (c < ' ' || c > '~');
    result += is_escaped ? fmt::format("\\x{:02x}", c) : std::string(1, static_cast<char>(c));
  }
  return result + (text.size() > longest ? "...'" : "'");
}

std::string count_of(std::size_t count, std::string_view noun) {
  const std::string_view plural = noun.ends_with('s') ? "es" : "s";
  return fmt::format("{} {}{}", fmt::group_digits(count), noun, count == 1 ? "" : plural);
}

std::string describe_numbers(std::span<const int> numbers) {
  std::string text;
  for (std::size_t first = 0; first < numbers.size();) {
    std::size_t last = first;
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    text += fmt::format("{}{}", text.empty() ? "" : ",", numbers[first]);
    if (last > first) text += fmt::format("-{}", numbers[last]);
    first = last + 1;
  }
  return text;
}

std::string to_lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return result;
}

std::vector<std::string_view> split_at(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> pieces;
  for (std::size_t end = 0; end != std::string_view::npos;) {
    end = text.find(separator);
    pieces.push_back(text.substr(0, end));
    text.remove_prefix(std::min(text.size(), pieces.back().size() + separator.size()));
  }
  return pieces;
}

std::string replace_all(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = text.find(from); at != std::string::npos;
       at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

}  // namespace rondo
