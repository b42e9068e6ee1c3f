#include "io/toml.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/text.hpp"
#include "io/json.hpp"

namespace rondo::io {
namespace {

constexpr std::size_t kMaxKeyParts = 16;

/// Returns the length of the string or comment with which `text` begins, or 1 if it is neither.
std::size_t length_of_token(std::string_view text) {
  const char mark = text.front();
  if (mark == '#') return std::min(text.find('\n'), text.size());
  if (mark != '"' && mark != '\'') return 1;
  const std::string quotes(text.starts_with(std::string(3, mark)) ? 3 : 1, mark);
  std::size_t end = quotes.size();
  while (end < text.size() && !text.substr(end).starts_with(quotes)) {
    end += mark == '"' && text[end] == '\\' ? 2 : 1;
  }
  // A string in triple quotes may end with quotes of its own.
  end = quotes.size() == 1 ? end + 1 : text.find_first_not_of(mark, end);
  return std::min(end, text.size());
}

}  // namespace

void check_toml_keys(std::string_view text, const std::string& origin) {
  // Outside strings and comments, only a key has several dots without one of these between them.
  constexpr std::string_view delimiters = "=,\n";
  std::size_t dots = 0;
  for (std::size_t at = 0; at < text.size(); at += length_of_token(text.substr(at))) {
    if (delimiters.find(text[at]) != std::string_view::npos) dots = 0;
    if (text[at] != '.' || ++dots < kMaxKeyParts) continue;
    throw bad_input("{}:{}: a key has more than {} dotted parts", origin,
                    std::ranges::count(text.substr(0, at), '\n') + 1, kMaxKeyParts);
  }
}

bool is_utf8(std::string_view text) {
  try {
    nlohmann::json(text).dump();
    return true;
  } catch (const nlohmann::json::type_error&) {
    return false;
  }
}

std::string toml_string(std::string_view text) {
  const bool keeps_high_bytes = is_utf8(text);
  std::string result = "\"";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '"' || c == '\\' || c == '\t') {
      result += {'\\', c == '\t' ? 't' : c};
    } else if (byte < 0x20 || byte == 0x7F) {
      result += fmt::format("\\u{:04X}", byte);
    } else if (byte >= 0x80 && !keeps_high_bytes) {
      result += fmt::format("\\uF7{:02X}", byte);
    } else {
      result += c;
    }
  }
  // toml++ treats these three characters as line breaks.
  result = replace_all(result, "\u0085", "\\u0085");
  result = replace_all(result, "\u2028", "\\u2028");
  return replace_all(result, "\u2029", "\\u2029") + '"';
}

std::string restore_raw_bytes(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    // In UTF-8, U+F780 to U+F7FF are EF 9E 80 to EF 9F BF.
    const bool is_raw =
        text.size() >= 3 && (text.starts_with("\xEF\x9E") || text.starts_with("\xEF\x9F"));
    result += is_raw ? static_cast<char>((text[1] & 0x03) << 6 | (text[2] & 0x3F)) : text.front();
    text.remove_prefix(is_raw ? 3 : 1);
  }
  return result;
}

}  // namespace rondo::io
