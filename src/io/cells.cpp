#include "io/cells.hpp"

#include <algorithm>
#include <array>

#include "core/text.hpp"
#include "io/other_formats.hpp"

namespace rondo::io {
namespace {

bool strip_pair(std::string_view& text, char first, char last) {
  if (text.size() < 2 || text.front() != first || text.back() != last) return false;
  text = text.substr(1, text.size() - 2);
  return true;
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view no_break_space = "\xC2\xA0";
  const auto may_be_space = [](char c) { return c == ' ' || c == '\xC2' || c == '\xA0'; };
  if (text.empty() || !(may_be_space(text.front()) || may_be_space(text.back()))) return text;
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : {std::string_view(" "), no_break_space}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

bool needs_quotes(std::string_view cell, char separator) {
  return std::ranges::any_of(
      cell, [&](char c) { return c == separator || c == '"' || c == '\n' || c == '\r'; });
}

std::string as_cell(std::string_view text, char separator) {
  if (!needs_quotes(text, separator)) return std::string(text);
  return '"' + replace_all(std::string(text), "\"", "\"\"") + '"';
}

std::size_t start_of_text(std::string_view head, const std::string& file) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  refuse_binary(head, file);
  return head.starts_with(byte_order_mark) ? byte_order_mark.size() : 0;
}

bool is_blank(std::string_view line, char separator) {
  return std::ranges::all_of(line, [&](char c) {
    return c == separator || c == ' ' || c == '\t' || c == '\r' || c == '"';
  });
}

bool looks_missing(std::string_view cell) {
  constexpr auto markers =
      std::to_array<std::string_view>({"na", "n/a", "#n/a", "<na>", "nan", "-nan", "nat", "null",
                                       "(null)", "#null!", "nil", "none", "\\n", "?", "-"});
  return cell.size() <= 6 && std::ranges::count(markers, to_lower(cell)) > 0;
}

void split_list(std::string_view cell, std::string_view separator, bool allows_brackets,
                std::vector<std::string_view>& values) {
  const bool has_brackets = allows_brackets && strip_pair(cell, '[', ']');
  values.clear();
  for (std::size_t begin = 0; begin < cell.size();) {
    const std::size_t end = std::min(cell.find(separator, begin), cell.size());
    std::string_view value = trim(cell.substr(begin, end - begin));
    if (has_brackets && !strip_pair(value, '\'', '\'')) strip_pair(value, '"', '"');
    if (!value.empty()) values.push_back(value);
    begin = end + separator.size();
  }
}

}  // namespace rondo::io
